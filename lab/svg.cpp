#include "lab/svg.hpp"

#include <fmt/core.h>

#include <utility>

namespace shortpipe::lab {

std::string escaped(std::string_view text) {
  constexpr std::string_view kMarkup = "<>&\"'";
  std::string safe;
  for (const char letter : text) {
    if (kMarkup.find(letter) != std::string_view::npos) {
      safe += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      safe += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;  // XML forbids control characters
    }
  }
  return safe;
}

double Svg::extend(double height) { return std::exchange(height_, height_ + height); }

void Svg::text(Point at, std::string_view content, const TextStyle& style) {
  body_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" font-size="{}" fill="{}"{}>{}</text>)"
                       "\n",
                       at.x, at.y, style.anchor, style.size, style.colour,
                       style.bold ? R"( font-weight="bold")" : "", escaped(content));
}

void Svg::box(Point corner, double width, double height, const char* colour) {
  body_ += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="2" fill="{}"/>)"
                       "\n",
                       corner.x, corner.y, width, height, colour);
}

void Svg::dot(Point centre, double radius, const char* colour) {
  body_ += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}" fill="{}"/>)"
                       "\n",
                       centre.x, centre.y, radius, colour);
}

void Svg::line(const std::vector<Point>& points, const char* colour, double width, bool dashed) {
  body_ += R"(<polyline fill="none" stroke-linejoin="round" points=")";
  for (const Point& point : points) body_ += fmt::format("{:.1f},{:.1f} ", point.x, point.y);
  body_ += fmt::format(R"(" stroke="{}" stroke-width="{}"{}/>)"
                       "\n",
                       colour, width, dashed ? R"( stroke-dasharray="5 4")" : "");
}

std::string Svg::finish(std::string_view title) const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" height="{1}" role="img"
  font-family="system-ui, sans-serif">
<title>{2}</title>
<rect width="100%" height="100%" rx="8" fill="#fff"/>
{3}</svg>
)",
      kPictureWidth, height_ + 16, escaped(title), body_);
}

}  // namespace shortpipe::lab
