#pragma once

#include <string>

#include "lab/results.hpp"

namespace shortpipe::lab {

// The path, each figure beside the limit, and goodput over time, as SVG.
std::string to_picture(const Results& results);

// That picture and what each segment did, as HTML that loads nothing and runs nothing.
std::string to_page(const Results& results);

}  // namespace shortpipe::lab
