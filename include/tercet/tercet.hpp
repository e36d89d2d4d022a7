#pragma once

// The whole application API.
#include "tercet/binarize.hpp"        // IWYU pragma: export
#include "tercet/core.hpp"            // IWYU pragma: export
#include "tercet/error.hpp"           // IWYU pragma: export
#include "tercet/exported_model.hpp"  // IWYU pragma: export
#include "tercet/files.hpp"           // IWYU pragma: export
#include "tercet/preprocess.hpp"      // IWYU pragma: export
