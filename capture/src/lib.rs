//! Capture files, key logs and live capture.
