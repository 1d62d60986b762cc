// The environment variables that steer the stand-in. Each is read whenever it is needed, so a test can change it.
#pragma once

#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace emulator {

// The value of KILN_EMULATOR_<name>, split at a separator.
inline std::vector<std::string> setting(const std::string& name, const char* otherwise = "", char separator = ':') {
  const char* value = std::getenv(("KILN_EMULATOR_" + name).c_str());
  std::istringstream text(value ? value : otherwise);
  std::vector<std::string> parts;
  for (std::string part; std::getline(text, part, separator);) parts.push_back(part);
  return parts;
}

}  // namespace emulator
