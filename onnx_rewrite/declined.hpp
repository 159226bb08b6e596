// A rewrite that does not apply returns its reason. That is an ordinary outcome, so it is no exception.
#pragma once

#include <optional>
#include <variant>

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {

struct Declined {
  std::string reason;  // Completes a sentence about the node, such as "it may not start at all".
};

template <class... Arguments>
Declined decline(fmt::format_string<Arguments...> reason, Arguments&&... arguments) {
  return {fmt::format(reason, std::forward<Arguments>(arguments)...)};
}

/// What a check returns: nothing if the rewrite may go on.
using Obstacle = std::optional<Declined>;

/// A result, or the reason for having none.
template <class Result>
class OrDeclined {
 public:
  OrDeclined(Result result) : content_(std::move(result)) {}        // NOLINT(*-explicit-constructor)
  OrDeclined(Declined declined) : content_(std::move(declined)) {}  // NOLINT(*-explicit-constructor)

  explicit operator bool() const { return content_.index() == 0; }
  Result& operator*() { return std::get<Result>(content_); }
  const Result& operator*() const { return std::get<Result>(content_); }
  Result* operator->() { return &**this; }
  const Result* operator->() const { return &**this; }
  const Declined& declined() const { return std::get<Declined>(content_); }

 private:
  std::variant<Result, Declined> content_;
};

}  // namespace onnx_rewrite
