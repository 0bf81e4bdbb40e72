#include "os/nft_session.hpp"

#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/set.h>
#include <libnftnl/table.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <system_error>

#include "base/hash.hpp"

namespace shortpipe::os::nft {
namespace {

// An attribute holds at most 64 KiB.
constexpr size_t kBoundsPerMessage = 1000;
constexpr size_t kLongestMessage = 64 << 10;

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(const Object*)>;

// The kernel keeps a range as its first address, and the first that is past it.
struct Bound {
  IpAddress address;
  bool is_end = false;
};

// Empty at the end of the address space.
std::optional<IpAddress> address_after(const Prefix& prefix) {
  IpAddress next = prefix.address;
  for (unsigned bit = prefix.length; bit-- > 0;) {
    const uint8_t weight = 0x80 >> bit % 8;
    next.octets[bit / 8] ^= weight;
    if ((next.octets[bit / 8] & weight) != 0) return next;
  }
  return std::nullopt;
}

std::vector<Bound> bounds_of(std::vector<Prefix> prefixes) {
  for (Prefix& prefix : prefixes) prefix = prefix.network();
  std::ranges::sort(prefixes);
  std::vector<Bound> bounds;
  for (const Prefix& prefix : prefixes) {
    std::optional<IpAddress> end = address_after(prefix);
    if (!bounds.empty() && prefix.address <= bounds.back().address) {
      if (end) end = std::max(*end, bounds.back().address);
      bounds.pop_back();
    } else {
      bounds.push_back({prefix.address});
    }
    if (!end) break;
    bounds.push_back({*end, true});
  }
  return bounds;
}

class Batch {
 public:
  Batch() { finish(nftnl_batch_begin(scratch_.data(), 0), "begin a change"); }

  void remove(const Table& table) {
    // Only a table that exists can be deleted.
    put_table(NFT_MSG_NEWTABLE, table, false);
    put_table(NFT_MSG_DELTABLE, table, false);
  }

  void add(const Table& table) {
    put_table(NFT_MSG_NEWTABLE, table, table.owned);
    for (const AddressSet& set : table.sets) add(table, set);
    for (const Chain& chain : table.chains) add(table, chain);
    for (const Chain& chain : table.chains) {
      for (const Rule& rule : chain.rules) add(table, chain, rule);
    }
  }

  // Without this, the kernel checks each change and then undoes them all.
  void commit() { finish(nftnl_batch_end(scratch_.data(), purposes_.size()), "commit a change"); }

  NetlinkBytes bytes() const { return bytes_; }
  const std::string& purpose_of(uint32_t sequence) const { return purposes_.at(sequence); }

 private:
  nlmsghdr* start(uint16_t type, const Table& table) {
    const uint16_t flags =
        type == NFT_MSG_DELTABLE ? 0 : NLM_F_CREATE | (type == NFT_MSG_NEWRULE ? NLM_F_APPEND : 0);
    return nftnl_nlmsg_build_hdr(scratch_.data(), type, static_cast<uint16_t>(table.family), flags,
                                 purposes_.size());
  }

  template <class Object, class Build>
  void put(uint16_t type, const Table& table, const Owned<Object>& object, Build build, std::string purpose) {
    nlmsghdr* message = start(type, table);
    build(message, object.get());
    finish(message, std::move(purpose));
  }

  void finish(const nlmsghdr* message, std::string purpose) {
    bytes_.insert(bytes_.end(), scratch_.begin(), scratch_.begin() + NLMSG_ALIGN(message->nlmsg_len));
    // libnftnl leaves the padding of attributes as it finds it.
    std::fill_n(scratch_.begin(), NLMSG_ALIGN(message->nlmsg_len), 0);
    purposes_.push_back(std::move(purpose));
  }

  void put_table(uint16_t type, const Table& table, bool owned) {
    const Owned<nftnl_table> object(nftnl_table_alloc(), nftnl_table_free);
    nftnl_table_set_str(object.get(), NFTNL_TABLE_NAME, table.name.c_str());
    if (owned) nftnl_table_set_u32(object.get(), NFTNL_TABLE_FLAGS, NFT_TABLE_F_OWNER);
    put(type, table, object, nftnl_table_nlmsg_build_payload, "replace the table " + table.name);
  }

  void add(const Table& table, const AddressSet& set) {
    enum NftDatatype { kIpv4Address = 7, kIpv6Address = 8 };
    const auto named = [&] {
      Owned<nftnl_set> object(nftnl_set_alloc(), nftnl_set_free);
      nftnl_set_set_str(object.get(), NFTNL_SET_TABLE, table.name.c_str());
      nftnl_set_set_str(object.get(), NFTNL_SET_NAME, set.name.c_str());
      return object;
    };
    const bool v4 = set.family == Family::kIpv4;
    const Owned<nftnl_set> head = named();
    nftnl_set_set_u32(head.get(), NFTNL_SET_ID, purposes_.size());
    nftnl_set_set_u32(head.get(), NFTNL_SET_FLAGS,
                      set.lifetime ? NFT_SET_TIMEOUT | NFT_SET_EVAL : NFT_SET_INTERVAL);
    if (set.lifetime) nftnl_set_set_u64(head.get(), NFTNL_SET_TIMEOUT, set.lifetime->count());
    nftnl_set_set_u32(head.get(), NFTNL_SET_KEY_TYPE, v4 ? kIpv4Address : kIpv6Address);
    nftnl_set_set_u32(head.get(), NFTNL_SET_KEY_LEN, v4 ? 4 : 16);
    put(NFT_MSG_NEWSET, table, head, nftnl_set_nlmsg_build_payload, "add the set " + set.name);

    const std::vector<Bound> bounds = bounds_of(set.prefixes);
    for (size_t first = 0; first < bounds.size(); first += kBoundsPerMessage) {
      const Owned<nftnl_set> part = named();
      for (const Bound& bound :
           std::span(bounds).subspan(first, std::min(kBoundsPerMessage, bounds.size() - first))) {
        nftnl_set_elem* element = nftnl_set_elem_alloc();
        nftnl_set_elem_set(element, NFTNL_SET_ELEM_KEY, bound.address.bytes().data(),
                           bound.address.bytes().size());
        if (bound.is_end) nftnl_set_elem_set_u32(element, NFTNL_SET_ELEM_FLAGS, NFT_SET_ELEM_INTERVAL_END);
        nftnl_set_elem_add(part.get(), element);
      }
      put(NFT_MSG_NEWSETELEM, table, part, nftnl_set_elems_nlmsg_build_payload, "fill the set " + set.name);
    }
  }

  void add(const Table& table, const Chain& chain) {
    const Owned<nftnl_chain> object(nftnl_chain_alloc(), nftnl_chain_free);
    nftnl_chain_set_str(object.get(), NFTNL_CHAIN_TABLE, table.name.c_str());
    nftnl_chain_set_str(object.get(), NFTNL_CHAIN_NAME, chain.name.c_str());
    if (const std::optional<Hook>& hook = chain.hook) {
      nftnl_chain_set_u32(object.get(), NFTNL_CHAIN_HOOKNUM, hook->point);
      nftnl_chain_set_s32(object.get(), NFTNL_CHAIN_PRIO, hook->priority);
      nftnl_chain_set_str(object.get(), NFTNL_CHAIN_TYPE, hook->type.c_str());
      if (!hook->device.empty()) nftnl_chain_set_str(object.get(), NFTNL_CHAIN_DEV, hook->device.c_str());
    }
    put(NFT_MSG_NEWCHAIN, table, object, nftnl_chain_nlmsg_build_payload, "add the chain " + chain.name);
  }

  void add(const Table& table, const Chain& chain, const Rule& rule) {
    const Owned<nftnl_rule> object(nftnl_rule_alloc(), nftnl_rule_free);
    nftnl_rule_set_str(object.get(), NFTNL_RULE_TABLE, table.name.c_str());
    nftnl_rule_set_str(object.get(), NFTNL_RULE_CHAIN, chain.name.c_str());
    std::string purpose = "add to the chain " + chain.name + " a rule with";
    for (const Expression& expression : rule.expressions()) {
      nftnl_expr* made = nftnl_expr_alloc(expression.name.c_str());
      for (const auto& [type, value] : expression.attributes)
        nftnl_expr_set(made, type, value.data(), value.size());
      nftnl_rule_add_expr(object.get(), made);
      purpose += ' ' + expression.name;
    }
    put(NFT_MSG_NEWRULE, table, object, nftnl_rule_nlmsg_build_payload, std::move(purpose));
  }

  std::vector<char> scratch_ = std::vector<char>(kLongestMessage);
  std::vector<uint8_t> bytes_;
  std::vector<std::string> purposes_;  // of each message, by its sequence number
};

}  // namespace

uint64_t digest_of(const Table& table) {
  Batch batch;
  batch.add(table);
  uint64_t digest = 0;
  for (const uint8_t byte : batch.bytes()) digest = hash_of({digest, byte});
  return digest;
}

void Session::forget_answers() {
  socket_.drain([](const NetlinkMessage&) {});
}

Session::Session() : socket_(NETLINK_NETFILTER) {
  // A transaction is one write, however large its sets. In a user namespace only the second call works.
  const int size = 64 << 20;
  if (setsockopt(socket_.descriptor(), SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof size) != 0)
    setsockopt(socket_.descriptor(), SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
}

void Session::replace(std::span<const Table> tables) { transact(tables, true); }
void Session::check(std::span<const Table> tables) { transact(tables, false); }

void Session::transact(std::span<const Table> tables, bool commit) {
  Batch batch;
  for (const Table& table : tables) {
    batch.remove(table);
    if (!table.chains.empty()) batch.add(table);
  }
  if (commit) batch.commit();
  socket_.send(batch.bytes());

  std::optional<nlmsgerr> first;
  socket_.drain([&](const NetlinkMessage& message) {
    if (message.type == NLMSG_ERROR && !first) first = value_of<nlmsgerr>(message.payload);
  });
  if (first) {
    throw std::system_error(-first->error, std::generic_category(),
                            "nftables: " + batch.purpose_of(first->msg.nlmsg_seq));
  }
}

bool Session::holds(const Table& table) {
  NetlinkRequest request(NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETRULE, NLM_F_DUMP,
                         nfgenmsg{.nfgen_family = static_cast<uint8_t>(table.family)});
  request.put_text(NFTA_RULE_TABLE, table.name);
  size_t wanted = 0;
  for (const Chain& chain : table.chains) wanted += chain.rules.size();
  return socket_.dump<bool>(request, [](const NetlinkMessage&) { return true; }).size() == wanted;
}

}  // namespace shortpipe::os::nft
