#include "tools/http/site.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "runtime/loop.hpp"
#include "tools/http/api.hpp"
#include "tools/http/metrics.hpp"

namespace shortpipe::tools::http {
namespace {

// The loop sends its vitals ten times a second.
constexpr Duration kStuckAfter = 5s;
constexpr Duration kInterestInFlows = 5s;

struct File {
  std::string_view path;
  std::string_view content;
};
constexpr File kPage[] = {
#include "embedded/page.inc"
};

Response not_found() { return Response::plain(404, "try /, /metrics, /healthz or /readyz"); }

Response json(Body body) { return {200, "application/json", std::move(body)}; }
Response json(std::string text) { return json(make_body(std::move(text))); }

std::string_view content_type_of(std::string_view path) {
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

Response file(std::string_view path) {
  const File* found = std::ranges::find(kPage, path, &File::path);
  if (found == std::end(kPage)) return not_found();
  return {200, content_type_of(path), make_body(std::string(found->content))};
}

tunnel::SegmentId segment_named(std::string_view digits) {
  uint32_t id = 0;
  if (is_digits(digits)) std::from_chars(digits.begin(), digits.end(), id);
  return tunnel::SegmentId{id};
}

Response segment_history(const History& history, tunnel::SegmentId id) {
  const auto* points = history.find(id);
  return points == nullptr ? not_found() : json(to_json(*points));
}

// Only a segment's sender knows how it is shared.
Response segment_sharing(const Vitals& vitals, const History& history, tunnel::SegmentId id) {
  const auto own = std::ranges::find(vitals.segments, id, &tunnel::SegmentSnapshot::id);
  return json(own == vitals.segments.end() ? "null" : to_json(*own, history.classes_of(id)));
}

}  // namespace

Site::Site(const config::Node& self, Vitals vitals, tunnel::NetworkSnapshot network)
    : own_names_{"localhost", lower_case(self.name)},
      on_loopback_(is_loopback(self.http->address)),
      vitals_(std::move(vitals)) {
  if (self.address) own_names_.push_back(lower_case(self.address->host));
  update(std::move(network));
}

Response Site::answer(const Request& request) {
  const std::string_view path = request.path;
  if (path == "/healthz" || path == "/readyz") return answer_probe(path == "/readyz");
  // Prometheus comes from afar by whatever name its service discovery found.
  const bool takes_any_name = path == "/metrics" && !on_loopback_;
  if (!takes_any_name && !is_own_name(request.host)) {
    return Response::plain(403, "ask by IP address, as localhost, or by this node's name or `address`");
  }
  if (path != "/metrics") return answer_page(path);
  if (!metrics_) metrics_ = make_body(render_metrics(vitals_, network_));
  return {200, "text/plain; version=0.0.4; charset=utf-8", metrics_};
}

// Any web site can point a name of its own at this address, and so have a browser read the page for it (DNS
// rebinding). The browser still says which name it used.
bool Site::is_own_name(std::string_view host) const {
  return host.empty() || IpAddress::parse(host) ||
         std::ranges::find(own_names_, lower_case(host)) != own_names_.end();
}

Response Site::answer_probe(bool readiness) const {
  if (clock_now() - vitals_.taken > kStuckAfter) return Response::plain(503, "the event loop is stuck");
  if (!readiness) return Response::plain(200, "ok");
  return Response::plain(vitals_.is_ready() ? 200 : 503, std::string(vitals_.readiness()));
}

Response Site::answer_page(std::string_view path) {
  constexpr std::string_view kSegmentHistory = "/api/history/";
  constexpr std::string_view kSegmentSharing = "/api/sharing/";
  if (path == "/api/network") {
    if (!network_json_) network_json_ = make_body(to_json(vitals_, network_, older_nodes_));
    return json(network_json_);
  }
  if (path == "/api/flows") {
    flows_wanted_until_ = clock_now() + kInterestInFlows;
    return json(to_json(flows_, vitals_.name, network_));
  }
  if (path == "/api/history") return json(to_json(history_.node()));
  if (path.starts_with(kSegmentHistory))
    return segment_history(history_, segment_named(path.substr(kSegmentHistory.size())));
  if (path.starts_with(kSegmentSharing))
    return segment_sharing(vitals_, history_, segment_named(path.substr(kSegmentSharing.size())));
  return file(path == "/" ? "/index.html" : path);
}

void Site::update(Vitals vitals) {
  vitals_ = std::move(vitals);
  metrics_ = nullptr;
}

void Site::update(tunnel::NetworkSnapshot network) {
  network_ = std::move(network);
  history_.add(vitals_, network_);
  metrics_ = network_json_ = nullptr;
}

void Site::update(OlderNodes nodes) { older_nodes_ = std::move(nodes); }

void Site::update(std::optional<std::vector<BusyFlow>> flows) { flows_ = std::move(flows); }

}  // namespace shortpipe::tools::http
