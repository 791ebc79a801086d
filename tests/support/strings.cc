// An optimized std::string. In C++20 each unit makes its own copy of the class,
// and a test's unoptimized one would serve the library and RocksDB too.

#include <string>

template class std::basic_string<char>;
