use etherparse::PacketBuilder;

use super::super::Distribution;
use super::*;
use Side::{Client, Server};

const MS: Duration = Duration::from_millis(1);

fn armed(seed: u64, change: impl FnOnce(&mut Impairments)) -> Link {
    let mut wanted = Impairments::default();
    change(&mut wanted);
    let mut link = Link::new(wanted, 1500, seed);
    link.arm();
    link
}

fn faults(text: &str) -> Vec<Fault> {
    text.split('+').map(|f| f.parse().unwrap()).collect()
}

/// A frame of 54 bytes more than `payload`. With a sequence number, it is a SYN.
fn segment(from: Side, port: u16, syn: Option<u32>, payload: usize) -> Vec<u8> {
    let (source, destination) = if from == Client {
        (port, 443)
    } else {
        (443, port)
    };
    let tcp = PacketBuilder::ethernet2([0; 6], [0; 6])
        .ipv4([0; 4], [0; 4], 64)
        .tcp(source, destination, syn.unwrap_or(0), 1000);
    let mut frame = Vec::new();
    let tcp = if syn.is_some() { tcp.syn() } else { tcp };
    tcp.write(&mut frame, &vec![0; payload]).unwrap();
    frame
}

impl Link {
    fn times(&mut self, from: Side, frame: &[u8], at: Duration) -> std::vec::IntoIter<Duration> {
        let mut times = Vec::new();
        self.admit(from, frame, at, |due, _, _| times.push(due));
        times.into_iter()
    }

    fn open(&mut self, port: u16, sequence: u32) -> bool {
        let syn = segment(Client, port, Some(sequence), 0);
        self.times(Client, &syn, Duration::ZERO).count() > 0
    }

    /// Delivery times in milliseconds of a 1,250-byte frame from the server.
    fn data(&mut self, port: u16, at: Duration) -> Vec<f64> {
        let due = self.times(Server, &segment(Server, port, None, 1196), at);
        due.map(|due| due.as_micros() as f64 / 1e3).collect()
    }
}

#[test]
fn a_burst_is_spaced_by_the_bottleneck_and_cut_by_its_queue() {
    let mut link = armed(1, |l| {
        (l.rtt, l.bits_per_second, l.queue) = (60 * MS, Some(1_000_000), 3);
    });
    let burst: Vec<_> = (0..5).flat_map(|_| link.data(1, Duration::ZERO)).collect();
    assert_eq!(burst, [40.0, 50.0, 60.0]);
    assert_eq!(link.data(1, 15 * MS), [70.0]);
    assert_eq!(link.data(1, 100 * MS), [140.0]);
    assert_eq!(link.into_report().lost_to_full_queue, 2);
}

#[test]
fn faults_hit_the_named_packets_of_each_connection() {
    let mut link = armed(1, |l| {
        l.drop = faults("syn+server:2");
        l.hold = faults("server:3@7ms");
        l.duplicate = faults("server:4");
    });
    // The second connection reuses the port of the first.
    for sequence in [100, 200] {
        assert!(!link.open(1, sequence));
        assert!(link.open(1, sequence), "the SYN's repeat passes");
        let fates: Vec<_> = (0..5).map(|_| link.data(1, MS)).collect();
        assert_eq!(fates, [&[1.0][..], &[], &[8.0], &[1.0, 1.0], &[1.0]]);
    }
    let report = link.into_report();
    assert_eq!((report.dropped, report.held, report.duplicated), (4, 2, 2));
}

#[test]
fn faults_spare_the_warm_up_and_the_connections_between() {
    let mut link = armed(1, |l| (l.drop, l.fault_every) = (faults("syn"), 3));
    link.armed = false;
    assert!(link.open(9, 0));
    link.arm();
    let passed: Vec<_> = (0..4).map(|port| link.open(port, 0)).collect();
    assert_eq!(passed, [false, true, true, false]);
}

#[test]
fn a_new_quic_connection_id_starts_the_count_again() {
    let mut link = armed(1, |l| l.drop = faults("client:2"));
    let mut passes = |source_id: u8| {
        let mut frame = Vec::new();
        let udp = PacketBuilder::ethernet2([0; 6], [0; 6]).ipv4([0; 4], [0; 4], 64);
        let initial = [0xC0, 0, 0, 0, 1, 1, 0xDD, 1, source_id];
        udp.udp(5, 443).write(&mut frame, &initial).unwrap();
        link.times(Client, &frame, MS).count() == 1
    };
    assert_eq!(
        [1, 1, 1, 2, 2].map(&mut passes),
        [true, false, true, true, false]
    );
}

#[test]
fn a_seed_repeats_each_connections_losses_however_they_interleave() {
    let losses = |seed, crowded: bool| -> Vec<bool> {
        let mut link = armed(seed, |l| l.loss = "10%".parse().unwrap());
        link.open(1, 0);
        link.open(2, 0);
        let lost = |_| {
            if crowded {
                link.data(2, MS);
            }
            link.data(1, MS).is_empty()
        };
        (0..5000).map(lost).collect()
    };
    let alone = losses(7, false);
    assert_eq!(alone, losses(7, true));
    assert_ne!(alone, losses(8, false));
    let lost = alone.iter().filter(|lost| **lost).count();
    assert!((430..570).contains(&lost), "{lost} of 5000");
}

#[test]
fn loss_comes_in_bursts_and_only_in_its_direction() {
    let mut link = armed(1, |l| l.loss_from.server = "gemodel 2% 20%".parse().ok());
    assert!((1..200).all(|port| link.open(port, 0)));
    let lost = Vec::from_iter((0..20_000).map(|_| link.data(1, MS).is_empty()));
    let bursts = lost.chunk_by(PartialEq::eq).filter(|run| run[0]).count();
    let count = lost.iter().filter(|&&lost| lost).count();
    assert!((1500..2150).contains(&count), "{count} of 20,000");
    assert!((4 * bursts..6 * bursts).contains(&count), "{bursts} bursts");
}

#[test]
fn connections_queue_behind_each_other_only_on_a_shared_link() {
    let second = |is_shared| {
        let mut link = armed(1, |l| {
            (l.bits_per_second, l.is_shared) = (Some(1_000_000), is_shared);
        });
        assert!(link.open(1, 0) && link.open(2, 0));
        link.data(1, 10 * MS);
        link.data(2, 10 * MS)
    };
    assert_eq!([second(true), second(false)], [[30.0], [20.0]]);
}

#[test]
fn an_offloaded_packet_takes_the_time_of_its_segments() {
    let mut link = armed(1, |l| l.bits_per_second = Some(8_000_000));
    link.open(1, 0);
    let three_segments = segment(Server, 1, None, 3 * 1460);
    let due = link.times(Server, &three_segments, MS).next();
    assert_eq!(due, Some(MS + Duration::from_micros(3 * 1514)));
}

fn jittered(distribution: Distribution, reorder: bool) -> Vec<f64> {
    let mut link = armed(3, |l| {
        (l.rtt, l.jitter) = (200 * MS, 10 * MS);
        (l.distribution, l.reorder) = (distribution, reorder);
    });
    link.open(1, 0);
    (0..10_000)
        .flat_map(|_| link.data(1, Duration::ZERO))
        .collect()
}

#[test]
fn jitter_has_the_asked_spread_and_shape() {
    for (distribution, skews) in [
        (Distribution::Normal, -0.1..0.1),
        (Distribution::ParetoNormal, 1.5..3.0),
    ] {
        let delays = jittered(distribution, true);
        let moment = |about: f64, power| {
            delays.iter().map(|d| (d - about).powi(power)).sum::<f64>() / delays.len() as f64
        };
        let mean = moment(0.0, 1);
        let variance = moment(mean, 2);
        assert!((mean - 100.0).abs() < 0.5, "{distribution}: mean {mean}");
        let round_trip_spread = (2.0 * variance).sqrt();
        assert!(
            (7.5..10.3).contains(&round_trip_spread),
            "{round_trip_spread}"
        );
        assert!(skews.contains(&(moment(mean, 3) / variance.powf(1.5))));
    }
}

#[test]
fn jitter_reorders_only_when_allowed() {
    assert!(jittered(Distribution::Normal, false).is_sorted());
    assert!(!jittered(Distribution::Normal, true).is_sorted());
}
