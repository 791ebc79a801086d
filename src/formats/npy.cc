// NumPy's .npy, alone or within an .npz.

#include "base/status.h"
#include "formats/matrix.h"
#include "formats/records/npy_header.h"

namespace stowtable::formats {

absl::Status ReadNpy(Reading& job) {
  ASSIGN_OR_RETURN(const NpyHeader header, NpyHeader::Read(job.input));
  ASSIGN_OR_RETURN(const DType dtype,
                   header.NumberDType(job.sink.given_value_dtype()));
  const Matrix matrix{dtype, header.shape, header.big_endian(),
                      header.fortran_order};
  const std::string& key_array = job.options.key_column;
  if (key_array.empty()) {
    RETURN_IF_ERROR(ReadMatrix(job, matrix));
    return ExpectEnd(job.input);
  }
  // The archive is read twice over, side by side.
  if (!job.input.source()->size() || job.options.tensor.empty()) {
    return Invalid(
        "--key-column needs an .npz that is no pipe, and --tensor to name the "
        "array of values");
  }
  ASSIGN_OR_RETURN(KeyList keys, KeyList::Open(job.sources, job.path, key_array,
                                               job.options, job.sink));
  RETURN_IF_ERROR(ReadMatrix(job, matrix,
                             {keys.dtype(), [&] { return keys.Next(job.sink); },
                              [&](int64_t row) { return job.sink.Add(row); }}));
  RETURN_IF_ERROR(ExpectEnd(job.input));
  return keys.Finish();
}

absl::Status WriteNpy(Writing& job) {
  // Every bfloat16 is a float32, and NumPy can read those.
  const DType dtype = job.table.value_dtype == DType::kBFloat16
                          ? DType::kFloat32
                          : job.table.value_dtype;
  const std::optional<std::string> header =
      NpyHeader::For(dtype, MatrixShape(job));
  return header ? WriteMatrix(job, *header, dtype) : job.Refuse("numbers");
}

}  // namespace stowtable::formats
