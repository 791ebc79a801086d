"""A published model, fetched by name. Skipped if the hub cannot be reached."""

import json

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors import safe_open

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TENSOR = "embeddings.word_embeddings.weight"


@pytest.fixture(scope="module")
def files():
    names = "tokenizer.json", "vocab.txt", "model.safetensors"
    try:
        return {name: hf_hub_download(MODEL, name) for name in names}
    except Exception as error:  # the client has many ways to say so
        pytest.skip(f"{MODEL} cannot be fetched from the model hub: {error!r:.200}")


@pytest.mark.parametrize("keys", ["tokenizer.json", "vocab.txt"])
def test_a_model_imports_to_exactly_its_token_embeddings(store, files, keys):
    with open(files["tokenizer.json"], encoding="utf-8") as file:
        ids = json.load(file)["model"]["vocab"]
    with safe_open(files["model.safetensors"], "np") as file:
        matrix = file.get_tensor(TENSOR)

    store.import_files("ids", files[keys])
    store.import_files(
        "vectors", files["model.safetensors"], tensor=TENSOR, keys_file=files[keys]
    )
    assert dict(store.table("ids").items()) == ids
    vectors = store.table("vectors")
    assert len(vectors) == len(matrix) == 30522
    found = vectors.find(sorted(ids, key=ids.get))
    assert np.array_equal(found.view(np.uint32), matrix.view(np.uint32))
