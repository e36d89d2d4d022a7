#pragma once

#include <stdexcept>

namespace tercet {

/// Every failure of the library. The message names the file, the layer and the cause, as far as they are known.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  ~Error() override;
};

/// An inference that `InferRequest::cancel` stopped.
class Cancelled : public Error {
 public:
  Cancelled();
  ~Cancelled() override;
};

}  // namespace tercet
