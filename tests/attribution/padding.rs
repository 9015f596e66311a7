//! Padded records and answers to early data, which must not move a flight's end without keys.

use crate::support::*;

#[test]
fn padded_records_give_the_same_flight_and_times_without_keys_and_bounds_that_hold_the_chain() {
    let desk = Desk::in_fixtures("stacks");
    let blind = desk.row("analyze padded-records.client.pcap");
    let read = desk.row("analyze padded-records.client.pcap --keylog padded-records.keys");
    for field in ["server_flight_bytes", "causes_us", "extra_round_trips"] {
        assert_eq!(blind[field], read[field], "{field}");
    }
    let certificates = read["server_certificates"].as_array().unwrap();
    let chain: f64 = certificates
        .iter()
        .map(|one| number(&one["der_bytes"]))
        .sum();
    let [least, most] =
        ["min_bytes", "max_bytes"].map(|bound| number(&blind["chain_estimate"][bound]));
    assert!(
        (least..=most).contains(&chain) && least > 0.0,
        "{least} {chain} {most}"
    );
}

#[test]
fn the_answer_to_early_data_is_no_part_of_the_flight() {
    let row = Desk::in_fixtures("stacks").row("analyze early-data.pcap");
    assert_eq!(row["server_flight_bytes"], 1309);
}

#[test]
fn a_padded_client_certificate_ends_its_flight_at_finished_without_keys() {
    let desk = Desk::in_fixtures("stacks");
    let blind = desk.rows("analyze padded-client-certificate.pcap");
    let read =
        desk.rows("analyze padded-client-certificate.pcap --keylog padded-client-certificate.keys");
    assert_eq!(read.len(), 2);
    for (blind, read) in blind.iter().zip(&read) {
        assert!(read["client_certificates"][0].is_object());
        for field in ["records", "latency_us"] {
            assert_eq!(blind[field], read[field], "{field}");
        }
    }
}
