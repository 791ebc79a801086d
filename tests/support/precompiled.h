// What every test program is compiled with, after tools/cmake/precompiled.h.

#pragma once

#include <gtest/gtest.h>

#include <future>
#include <string>

// See strings.cc.
extern template class std::basic_string<char>;
