//! `tlsprof profile`, on real programs in network namespaces of their own.

#![cfg(all(feature = "lab", target_os = "linux"))]

mod counting;
mod full_disk;
mod harmless;
mod libraries;
mod outside;
mod privileges;
mod programs;
mod queueing;
mod running;
mod site;
#[path = "../support/mod.rs"]
mod support;
