# `make demo` passes this to the build of liboqs. tlsprof does not offer the padded variants of Falcon,
# which take a quarter of that build, and the oqs crate has no feature that leaves them out.
set(OQS_ENABLE_SIG_falcon_padded_512 OFF CACHE BOOL "")
set(OQS_ENABLE_SIG_falcon_padded_1024 OFF CACHE BOOL "")

# Cargo hides the progress messages, and printing each one starts a process.
set(CMAKE_RULE_MESSAGES OFF)
set(CMAKE_TARGET_MESSAGES OFF)
