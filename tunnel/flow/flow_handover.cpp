#include "tunnel/flow/flow_table.hpp"

// How flows pass from one process to the next. What was under way is lost with the lanes, and is repaired as
// after any break.
namespace shortpipe::tunnel {
namespace {

// A RouteChoice, as far as the next process needs it to make its own.
struct Wish {
  static std::optional<Wish> of(const std::shared_ptr<RouteChoice>& choice) {
    return choice ? std::optional(Wish{choice->destination, choice->preferred, choice->kind}) : std::nullopt;
  }
  static std::shared_ptr<RouteChoice> grant(const std::optional<Wish>& wish, Router& router) {
    return wish ? router.choice(wish->destination, &wish->preferred, wish->kind) : nullptr;
  }
  void fields(auto& io) { io(destination, preferred, kind); }

  NodeId destination{};
  Chain preferred;
  Paths kind{};
};

// What it takes to make a flow, before the rest of its record is read into it.
struct FlowHead {
  FlowId id;
  NodeId edge{};
  Route route;
  Account account;
  std::optional<Wish> bond;
  std::optional<Wish> leads;
  std::optional<Route> follows;
  uint64_t origins_moves = 0;
  Open request;

  void fields(auto& io) { io(id, edge, route, account, bond, leads, follows, origins_moves, request); }
};

void add_chunk(ParcelWriter& parcel, Record::Kind kind, uint64_t offset, const Slice& chunk) {
  parcel.add_with(kind, [&](Writer& out) { out(offset); }, chunk.view());
}

}  // namespace

void Flow::carry_over(auto& io) {
  io(state_, is_origin_, started_, moves_, outcome_, rest_.size, rest_.cause, rest_.patience, rest_.taken,
     rest_.taken_at);
  sender_.fields(io);
  receiver_.fields(io);
}

void Flow::resume_from(Reader& in, std::unique_ptr<Leg> leg, Open request) {
  carry_over(in);
  gauge_.start_from({sender_.buffer().acknowledged()}, {receiver_.buffer().delivered()});
  leg_ = std::move(leg);
  request_ = std::move(request);
  // No route has this, so the flow repeats everything once its route is up.
  epoch_ = 0;
}

void Flow::resume_chunk(const Record& record) {
  uint64_t offset = 0;
  record.read(offset);
  Slice chunk(record.bulk, channel_.context.memory);
  record.kind == Record::kSentChunk ? sender_.resume_chunk(offset, std::move(chunk))
                                    : receiver_.resume_chunk(offset, std::move(chunk));
}

void Flow::describe(ParcelWriter& parcel, const std::function<void(Writer&)>& write_head) {
  std::vector<uint8_t> leg;
  if (leg_) leg = leg_->describe(parcel);
  if (state_ == FlowState::kClosed || (leg_ && leg.empty())) return;
  parcel.add_with(Record::kFlow, [&](Writer& out) {
    write_head(out);
    out(ByteView(leg));
    carry_over(out);
  });
  sender_.for_each_chunk(
      [&](uint64_t offset, const Slice& chunk) { add_chunk(parcel, Record::kSentChunk, offset, chunk); });
  for (const auto& [offset, chunk] : receiver_.buffer().chunks())
    add_chunk(parcel, Record::kReceivedChunk, offset, chunk);
}

void FlowTable::describe(ParcelWriter& parcel) {
  seen_.for_each([&](const FlowId& first, uint64_t last, Time began) {
    parcel.add(Record::kSeenFlows, first, last, began);
  });
  for (const auto& [exit, number] : next_numbers_) parcel.add(Record::kFlowNumber, exit, number);
  for (const auto& [serial, entry] : by_age_) {
    const Channel& channel = entry->flow.channel();
    const Steering& steering = entry->steering;
    const FlowHead head{channel.id,
                        channel.edge,
                        channel.route->segments(),
                        channel.account,
                        Wish::of(channel.bond),
                        Wish::of(steering.choice()),
                        steering.origins_route(),
                        steering.origins_moves(),
                        entry->flow.request()};
    entry->flow.describe(parcel, [&](Writer& out) { out(head); });
  }
  for (Waiting& waiting : waiting_) {
    const std::vector<uint8_t> leg = waiting.client->describe(parcel);
    if (!leg.empty()) parcel.add(Record::kWaitingFlow, waiting.wish, ByteView(leg));
  }
}

void FlowTable::resume(const Record& record) {
  if (record.kind == Record::kSeenFlows) {
    FlowId first;
    uint64_t last = 0;
    Time began;
    record.read(first, last, began);
    seen_.insert_range(first, last, began);
  } else if (record.kind == Record::kFlowNumber) {
    NodeId exit{};
    uint64_t number = 0;
    record.read(exit, number);
    next_numbers_[exit] = number;
  } else if (record.kind == Record::kFlow) {
    record.read_with([this](Reader& in) { resumed_ = resume_flow(in); });
  } else if (record.kind == Record::kSentChunk || record.kind == Record::kReceivedChunk) {
    if (resumed_ != nullptr) resumed_->resume_chunk(record);
  } else if (record.kind == Record::kWaitingFlow) {
    Waiting waiting{.since = context_.now};
    ByteView leg;
    record.read(waiting.wish, leg);
    waiting.client = host_.take_over(leg, waiting.wish.request, mesh_.router().self());
    if (waiting.client) waiting_.push_back(std::move(waiting));
  }
}

// A flow that is left out is reset, once the other edge asks about it.
Flow* FlowTable::resume_flow(Reader& in) {
  FlowHead head;
  ByteView description;
  in(head, description);
  if (!in.ok() || head.route.empty() || flows_.contains(head.id)) return nullptr;
  std::unique_ptr<Leg> leg =
      description.empty() ? nullptr : host_.take_over(description, head.request, head.id.origin);
  if (!description.empty() && !leg) return nullptr;

  Router& router = mesh_.router();
  Entry& entry = add(head.id, head.edge, head.route, head.account);
  if (head.bond) entry.flow.use_bond(Wish::grant(head.bond, router));
  entry.steering.lead(Wish::grant(head.leads, router));
  if (head.follows) entry.steering.follow(routes_.get(*head.follows), head.origins_moves);
  context_.hosts.learn(head.account.host, head.request.source.address);
  entry.flow.resume_from(in, leg ? watched(std::move(leg), head.id) : nullptr, std::move(head.request));

  if (entry.flow.state() == FlowState::kAwaitingOpen) awaiting_open_.insert(head.id);
  entry.dialling = is_dialling(entry.flow.state());
  if (entry.dialling) ++pending_dials_[head.id.origin];
  wake(entry);
  checks_addresses_ = true;
  start_review();
  return &entry.flow;
}

}  // namespace shortpipe::tunnel
