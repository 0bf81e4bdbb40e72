#include "tunnel/wire/parcel.hpp"

#include <fmt/core.h>

#include <boost/endian/conversion.hpp>
#include <stdexcept>

namespace shortpipe::tunnel {

constexpr size_t kRecordHeaderSize = 9;

void Record::read_with(const std::function<void(Reader&)>& read) const {
  Reader in(fields);
  read(in);
  if (!in.ok())
    throw std::runtime_error(
        fmt::format("the state that was handed over has a bad record of kind {}", static_cast<int>(kind)));
}

void ParcelWriter::add_with(Record::Kind kind, const std::function<void(Writer&)>& write, ByteView bulk) {
  scratch_.assign(kRecordHeaderSize, kind);
  Writer out(scratch_);
  write(out);
  boost::endian::store_big_u32(&scratch_[1], scratch_.size() - kRecordHeaderSize);
  boost::endian::store_big_u32(&scratch_[5], bulk.size());
  sink_(scratch_);
  if (!bulk.empty()) sink_(bulk);
}

uint32_t ParcelWriter::enclose(int descriptor) {
  descriptors_.push_back(descriptor);
  return static_cast<uint32_t>(descriptors_.size() - 1);
}

std::vector<Record> records_in(ByteView parcel) {
  std::vector<Record> records;
  while (!parcel.empty()) {
    Record::Kind kind{};
    uint32_t fields = 0;
    uint32_t bulk = 0;
    Reader in(parcel);
    in(kind, fields, bulk);
    if (!in.ok() || in.rest().size() < uint64_t{fields} + bulk)
      throw std::runtime_error("the state that was handed over is cut short");
    records.push_back({kind, in.rest().first(fields), in.rest().subspan(fields, bulk)});
    parcel = in.rest().subspan(uint64_t{fields} + bulk);
  }
  return records;
}

}  // namespace shortpipe::tunnel
