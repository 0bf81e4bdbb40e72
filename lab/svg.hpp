#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shortpipe::lab {

inline constexpr double kPictureWidth = 880;

// Text made safe for HTML and SVG.
std::string escaped(std::string_view text);

struct Point {
  double x = 0;
  double y = 0;
};

struct TextStyle {
  const char* anchor = "start";
  int size = 13;
  const char* colour = "#1f2933";
  bool bold = false;
};

// A picture that is drawn from the top down. It needs no style sheet, so it can be a file of its own.
class Svg {
 public:
  // Adds a band at the bottom, and returns its top.
  double extend(double height);

  void text(Point at, std::string_view content, const TextStyle& style = {});
  void box(Point corner, double width, double height, const char* colour);
  void dot(Point centre, double radius, const char* colour);
  void line(const std::vector<Point>& points, const char* colour, double width, bool dashed = false);

  std::string finish(std::string_view title) const;

 private:
  std::string body_;
  double height_ = 0;
};

}  // namespace shortpipe::lab
