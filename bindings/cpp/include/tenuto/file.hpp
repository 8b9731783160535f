// Files of tensors: safetensors, GGUF, npy and npz.
#ifndef TENUTO_FILE_HPP
#define TENUTO_FILE_HPP

#include <optional>
#include <tenuto/tensor.hpp>
#include <variant>

namespace tenuto {

/** A value of a file's metadata: text, numbers of rank 0 or 1 in their own dtype, or a list of values of one type. */
struct FileValue : std::variant<std::string, Tensor, std::vector<FileValue>> {
  using variant::variant;

  // Each throws std::bad_variant_access for another kind.
  const std::string &text() const { return std::get<0>(*this); }
  const Tensor &numbers() const { return std::get<1>(*this); }
  const std::vector<FileValue> &items() const { return std::get<2>(*this); }
};

/** As tensor_file_save takes them. */
struct SaveOptions {
  const char *format = nullptr;
  int32_t version = 0;
  int64_t shard_bytes = 0;
  uint32_t flags = 0;
};

/** What a file holds, in order. A lone tensor, as in npy, has the name "". */
struct File {
  std::vector<std::pair<std::string, Tensor>> tensors;
  // NOLINTNEXTLINE(readability-redundant-member-init): it lets a caller leave this out without a warning
  std::vector<std::pair<std::string, FileValue>> metadata = {};

  const Tensor &tensor(const std::string &name = "") const { return named(tensors, "tensor", name); }
  const FileValue &value(const std::string &key) const { return named(metadata, "key", key); }

 private:
  template <class T>
  static const T &named(const std::vector<std::pair<std::string, T>> &entries, const char *kind,
                        const std::string &name) {
    for (const auto &entry : entries) {
      if (entry.first == name) return entry.second;
    }
    throw Error(TENSOR_ERROR_INDEX, std::string("file: there is no ") + kind + " \"" + name + '"');
  }
};

/** One of a file's tensors, without its values. */
struct ListedTensor {
  std::string name;
  std::string dtype;  // its name; for a tensor that cannot be loaded, the file's own word, such as "F6_E2M3"
  Shape shape;
  bool is_loadable;
};

/** The tensors to load, in order, or std::nullopt for all. */
using Names = std::optional<std::vector<std::string>>;

namespace detail {

using FileHandle = std::unique_ptr<tensor_file_t, decltype(&tensor_file_release)>;

inline const char *c_text(const char *operation, const std::string &text) {
  if (text.find('\0') == std::string::npos) return text.c_str();
  throw Error(TENSOR_ERROR_ARGUMENT,
              std::string(operation) + ": \"" + text.substr(0, text.find('\0')) + "\" goes on past a NUL");
}

inline FileValue read_value(const tensor_file_t *file, int64_t value) {
  int32_t kind = checked(tensor_file_kind(file, value));
  if (kind == TENSOR_VALUE_NUMBERS) return Tensor::adopt(tensor_file_numbers(file, value));
  if (kind == TENSOR_VALUE_TEXT) {
    size_t bytes = 0;
    const char *text = checked(tensor_file_text(file, value, &bytes));
    return std::string(text, bytes);
  }
  std::vector<FileValue> items(static_cast<size_t>(checked(tensor_file_item_count(file, value))));
  int64_t next = checked(tensor_file_first_item(file, value));
  for (FileValue &item : items) item = read_value(file, next++);
  return items;
}

inline void write_value(tensor_file_t *file, int64_t value, const FileValue &given) {
  if (const auto *text = std::get_if<std::string>(&given)) {
    check(tensor_file_set_text(file, value, text->data(), text->size()));
  } else if (const auto *numbers = std::get_if<Tensor>(&given)) {
    check(tensor_file_set_numbers(file, value, numbers->handle(), false));
  } else {
    int64_t next = checked(tensor_file_set_list(file, value, length(given.items())));
    for (const FileValue &item : given.items()) write_value(file, next++, item);
  }
}

// `open` takes the names as the ABI does.
template <class Open>
File read_file(const char *operation, const Names &names, Open open) {
  std::vector<const char *> texts;
  for (size_t i = 0; names && i < names->size(); i++) texts.push_back(c_text(operation, (*names)[i]));
  FileHandle handle(checked(open(texts.data(), names ? length(texts) : TENSOR_ALL_NAMES)), tensor_file_release);
  File file;
  for (int64_t i = 0; i < checked(tensor_file_count(handle.get())); i++) {
    const char *name = checked(tensor_file_name(handle.get(), i));
    file.tensors.emplace_back(name, Tensor::adopt(tensor_file_tensor(handle.get(), name)));
  }
  for (int64_t i = 0; i < checked(tensor_file_key_count(handle.get())); i++) {
    const char *key = checked(tensor_file_key(handle.get(), i));
    file.metadata.emplace_back(key, read_value(handle.get(), tensor_file_value(handle.get(), key)));
  }
  return file;
}

}  // namespace detail

/** Loads a file in the format that its content tells. `flags` has TENSOR_LOAD constants. */
inline File load(const std::string &path, Device device = cpu, uint32_t flags = 0, const Names &names = {}) {
  return detail::read_file("load", names, [&](const char *const *texts, int32_t count) {
    return tensor_file_load_names(detail::c_text("load", path), texts, count, id(device), flags);
  });
}

/** Loads only these tensors, whatever else the file holds. */
inline File load_names(const std::string &path, const std::vector<std::string> &names, Device device = cpu,
                       uint32_t flags = 0) {
  return load(path, device, flags, names);
}

/** Loads a file that is in memory. The tensors are copies. */
inline File load_bytes(const void *data, size_t bytes, Device device = cpu, const Names &names = {}) {
  return detail::read_file("load_bytes", names, [&](const char *const *texts, int32_t count) {
    return tensor_file_load_bytes(data, bytes, texts, count, id(device), 0);
  });
}

/** A file's tensors, even those that cannot be loaded. It reads no values. */
inline std::vector<ListedTensor> list_tensors(const std::string &path) {
  using detail::checked;
  const char *text = detail::c_text("list_tensors", path);
  detail::FileHandle handle(checked(tensor_file_load(text, TENSOR_CPU, TENSOR_LOAD_LIST_ONLY)), tensor_file_release);
  std::vector<ListedTensor> listed;
  int64_t count = checked(tensor_file_count(handle.get()));
  listed.reserve(static_cast<size_t>(count));
  for (int64_t i = 0; i < count; i++) {
    listed.push_back({checked(tensor_file_name(handle.get(), i)), checked(tensor_file_listed_dtype(handle.get(), i)),
                      Tensor::adopt(tensor_file_listed_shape(handle.get(), i)).to_vector<int64_t>(),
                      checked(tensor_file_is_loadable(handle.get(), i)) == 1});
  }
  return listed;
}

/** An existing file is replaced only once the new one is whole. */
inline void save(const File &file, const std::string &path, const SaveOptions &options = {}) {
  detail::FileHandle handle(detail::checked(tensor_file_new()), tensor_file_release);
  for (const auto &[name, tensor] : file.tensors) {
    detail::check(tensor_file_add(handle.get(), detail::c_text("save", name), tensor.handle()));
  }
  for (const auto &[key, value] : file.metadata) {
    detail::write_value(handle.get(), tensor_file_add_key(handle.get(), detail::c_text("save", key)), value);
  }
  detail::check(tensor_file_save(handle.get(), detail::c_text("save", path), options.format, options.version,
                                 options.shard_bytes, options.flags));
}

inline void save(const Tensor &tensor, const std::string &path, const SaveOptions &options = {}) {
  save(File{{{"", tensor}}}, path, options);
}

}  // namespace tenuto

#endif
