//! `primitives`

use crate::support::{Desk, number};

#[test]
fn sizes_are_those_of_the_standards() {
    let rows =
        Desk::new().rows("primitives --kx ML-KEM-768,x25519 --sig mldsa65,rsa2048 --calls 2");
    let sizes: Vec<_> = rows
        .iter()
        .filter_map(|row| row["output_bytes"].as_u64())
        .collect();
    assert_eq!(sizes, [1184, 1088, 32, 32, 1952, 3309, 270, 256]);
    assert!(
        rows.iter()
            .all(|row| number(&row["median_us"]) > 0.0 && row["p99_us"].is_null())
    );
}

#[test]
fn memory_follows_the_algorithm() {
    let rows = Desk::new().rows("primitives --sig mldsa44,mldsa87 --calls 100 --time 1min");
    let signing: Vec<_> = rows
        .iter()
        .filter(|row| row["operation"] == "sign")
        .collect();
    let [small, large] = [0, 1].map(|i| number(&signing[i]["peak_memory_bytes"]));
    // Signing expands a matrix of 1 KiB polynomials: 4 by 4 for ML-DSA-44, and 8 by 7 for 87.
    assert!(
        small > 16_384.0 && large > small + 32_768.0,
        "{small} {large}"
    );
    assert!(number(&signing[0]["p99_us"]) >= number(&signing[0]["median_us"]));
}
