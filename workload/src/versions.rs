//! The versions of the C libraries whose speed a run measures.

use std::ffi::CStr;

/// Each library's name and version.
pub fn library_versions() -> [(&'static str, String); 2] {
    // SAFETY: liboqs returns a string constant.
    let liboqs = unsafe { CStr::from_ptr(oqs::ffi::common::OQS_version()) };
    [
        ("liboqs", liboqs.to_string_lossy().into_owned()),
        ("aws-lc", aws_lc_rs::awslc_version().to_owned()),
    ]
}
