#include "model_optimizer/keras/containers.hpp"

#include <hdf5.h>
#include <hdf5_hl.h>
#include <zip.h>

#include <highfive/highfive.hpp>
#include <mutex>

#include "model_optimizer/common/byte_reader.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::keras {
namespace {

/// What is compressed may be so many times the size of its file, above a free 64 MiB. Deflate never passes 1032.
constexpr std::uint64_t max_expansion = 1100;
constexpr std::uint64_t free_bytes = 1 << 26;

void check_expansion(std::uint64_t size, const Tensor& file) {
  if (size > free_bytes + max_expansion * file.size()) fail("a part of {} bytes cannot fit in the file", size);
}

/// HDF5 may be built without locks of its own.
std::mutex hdf5_mutex;

/// HDF5 never returns from a heap of texts in which an entry of free space has no size, so heaps are walked first.
/// A heap and each entry have a header of 16 bytes that ends with a size. Entry number 0 is the free space.
void check_heaps(const Tensor& file) {
  using namespace std::string_view_literals;
  constexpr std::uint64_t header = 16;
  const std::string_view bytes = bytes_of(file);
  const auto number_at = [&](std::size_t place, std::size_t width) {
    std::uint64_t number = 0;
    std::memcpy(&number, &bytes[place], width);
    return number;
  };
  for (std::size_t place = 0;
       (place = bytes.find("GCOL\x01"sv, place)) != bytes.npos && place + header < bytes.size();) {
    const std::uint64_t heap_size = number_at(place + 8, 8);
    const std::size_t end = place + (heap_size <= bytes.size() - place ? heap_size : 0);
    for (place += header; place + header <= end;) {
      const std::uint64_t size = number_at(place + 8, 8);
      const std::uint64_t step = number_at(place, 2) == 0 ? size : header + (size + 7) / 8 * 8;
      if (step < header || size > end - place) fail("the file is damaged");
      place += step;
    }
  }
}

/// The file's memory is used as it is.
struct FileInMemory : HighFive::File {
  explicit FileInMemory(const Tensor& bytes) {
    check_heaps(bytes);
    _hid = H5LTopen_file_image(bytes.bytes().data(), bytes.size(),
                               H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE);
    if (_hid < 0) fail("the file is cut short or damaged, or is no HDF5 file");
  }
};

/// A dataset may name other files that hold its elements, or a plugin to decode them.
void check_is_self_contained(const HighFive::DataSet& array) {
  const HighFive::DataSetCreateProps properties = array.getCreatePropertyList();
  const hid_t id = properties.getId();
  if (H5Pget_layout(id) == H5D_VIRTUAL || H5Pget_external_count(id) != 0) fail("weights in other files are refused");
  for (int index = 0; index < H5Pget_nfilters(id); ++index) {
    const H5Z_filter_t filter = H5Pget_filter2(id, index, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
    if (filter > H5Z_FILTER_SCALEOFFSET) fail("HDF5's filter number {} is not supported", filter);
  }
}

/// HighFive would follow the null pointer that stands for a text which is not there.
std::vector<std::string> variable_texts(const HighFive::Attribute& stored) {
  std::vector<char*> pointers(stored.getSpace().getElementCount());
  stored.read_raw(pointers.data(), stored.getDataType());
  std::vector<std::string> texts;
  for (char* pointer : pointers) {
    texts.emplace_back(pointer != nullptr ? pointer : "");
    H5free_memory(pointer);
  }
  return texts;
}

}  // namespace

Tensor unzip(const Tensor& archive, const std::string& name) {
  zip_source_t* const source = zip_source_buffer_create(archive.bytes().data(), archive.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(zip_open_from_source(source, ZIP_RDONLY, nullptr),
                                                           zip_discard);
  if (!zip) {
    zip_source_free(source);
    fail("the archive is cut short or damaged");
  }
  zip_stat_t entry;
  if (zip_stat(zip.get(), name.c_str(), 0, &entry) != 0) return {};
  check_expansion(entry.size, archive);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(zip.get(), entry.index, 0), zip_fclose);
  const auto size = static_cast<std::int64_t>(entry.size);
  Tensor bytes(u8, {size});
  // The checksum is compared when a read meets the end.
  char past_end = 0;
  if (!file || zip_fread(file.get(), bytes.bytes().data(), size) != size || zip_fread(file.get(), &past_end, 1) != 0) {
    fail("{} in the archive is damaged", name);
  }
  return bytes;
}

struct Hdf5File::Open {
  explicit Open(const Tensor& content) : bytes(content), file(content) {}

  /// Runs a step of the library, and turns its exceptions into errors.
  template <class Step>
  auto guarded(const std::string& path, const Step& step) const {
    try {
      return step();
    } catch (const HighFive::Exception&) {
      fail("'{}' in the file is missing or damaged", path);
    }
  }

  /// Every link on the way must be a plain one.
  bool reaches(const std::string& path) const {
    for (std::size_t end = 0; end != std::string::npos && path != "/";) {
      end = path.find('/', end + 1);
      const std::string part = path.substr(0, end);
      if (!file.exist(part)) return false;
      if (file.getLinkType(part) != HighFive::LinkType::Hard) fail("'{}' is a link, which is refused", part);
    }
    return true;
  }

  const std::string& checked(const std::string& path) const {
    if (!reaches(path)) fail("the file has no '{}'", path);
    return path;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  std::scoped_lock<std::mutex> lock{hdf5_mutex};
  HighFive::SilenceHDF5 silence;
  Tensor bytes;
  FileInMemory file;
};

Hdf5File::Hdf5File(const Tensor& bytes) : open_(std::make_unique<Open>(bytes)) {}
Hdf5File::~Hdf5File() = default;

bool Hdf5File::has(const std::string& path) const {
  return open_->guarded(path, [&] { return open_->reaches(path); });
}

std::size_t Hdf5File::member_count(const std::string& group) const {
  return open_->guarded(group, [&] { return open_->file.getGroup(open_->checked(group)).getNumberObjects(); });
}

std::optional<std::vector<std::string>> Hdf5File::texts(const std::string& group, const std::string& attribute) const {
  return open_->guarded(group + "@" + attribute, [&]() -> std::optional<std::vector<std::string>> {
    const HighFive::Group owner = open_->file.getGroup(open_->checked(group));
    if (!owner.hasAttribute(attribute)) return std::nullopt;
    const HighFive::Attribute stored = owner.getAttribute(attribute);
    std::vector<std::string> list;
    if (stored.getSpace().getElementCount() == 0) return list;
    check_expansion(stored.getSpace().getElementCount(), open_->bytes);
    if (stored.getDataType().isVariableStr()) return variable_texts(stored);
    if (stored.getSpace().getNumberDimensions() == 0) {
      stored.read(list.emplace_back());
    } else {
      stored.read(list);
    }
    // Texts of a fixed length are filled up with zeros.
    for (std::string& text : list) text.erase(text.find_last_not_of('\0') + 1);
    return list;
  });
}

Tensor Hdf5File::array(const std::string& path) const {
  return open_->guarded(path, [&] {
    const HighFive::DataSet stored = open_->file.getDataSet(open_->checked(path));
    check_is_self_contained(stored);
    const std::vector<std::size_t> sizes = stored.getDimensions();
    const Shape shape(sizes.begin(), sizes.end());
    check_expansion(element_count(shape), open_->bytes);
    const HighFive::DataType type = stored.getDataType();
    // Keras writes bf16 as opaque pairs of bytes.
    const bool is_bf16 = type.getClass() == HighFive::DataTypeClass::Opaque && type.getSize() == 2;
    const Tensor elements = Tensor::zeros(is_bf16 ? bf16 : type.getSize() == 8 ? f64 : f32, shape);
    const hid_t wanted = is_bf16 ? type.getId() : elements.type() == f64 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
    if (H5Dread(stored.getId(), wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements.bytes().data()) < 0) {
      fail("'{}' in the file is damaged, or holds no numbers", path);
    }
    return elements.converted(is_bf16 ? f32 : elements.type());
  });
}

}  // namespace tercet::keras
