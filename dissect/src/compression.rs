//! Certificate compression (RFC 8879).
