//! Everything that one run is told, and the keys that belong to the lab.

use std::time::Duration;

use tlsprof_dissect::units::{parse_rate, parse_share};
use tlsprof_dissect::{Side, Transport};

use crate::endpoint::parameters::{
    SWITCH, Show, choose, number, or_none, parameter, size, switch, time,
};
use crate::endpoint::{Conflict, PARAMETERS, Parameter, Settings};
use crate::lab::{Distribution, Fault, Middlebox, Path};
use crate::meter::EnergySource;

/// The settings of one run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Setup {
    pub endpoints: Settings,
    pub path: Path,
    pub capture: bool,
    pub embed_keys: bool,
    pub energy: EnergySource,
    pub repeats: u64,
}

const LAB: &[Side] = &[];

/// The keys that a scenario has beside the endpoints' [`PARAMETERS`].
#[rustfmt::skip]
pub const LAB_PARAMETERS: &[Parameter<Setup>] = &[
    parameter!("rtt", "TIME", LAB, path.impairments.rtt, delay,
        "The link's round trip"),
    parameter!("jitter", "TIME", LAB, path.impairments.jitter, delay,
        "The standard deviation of the round trip"),
    parameter!("jitter-distribution", "normal|pareto-normal", LAB, path.impairments.distribution,
        |t| choose(t, "distribution", Distribution::ALL), "The shape of the jitter"),
    parameter!("reorder", SWITCH, LAB, path.impairments.reorder, switch,
        "Let jitter reorder packets"),
    Parameter {
        get: |setup| setup.path.impairments.bits_per_second.map(show_rate),
        ..parameter!("bandwidth", "RATE", LAB, path.impairments.bits_per_second, rate,
            "The link's rate in each direction, such as 1mbit or 1Gbps (default: unlimited)")
    },
    parameter!("queue", "N", LAB, path.impairments.queue, |t| number(t, 1..=1_000_000),
        "Packets that may wait for a link of limited bandwidth; the rest are lost"),
    Parameter {
        get: |setup| Some(format!("{}%", (setup.path.impairments.loss * 1e11).round() / 1e9)),
        ..parameter!("loss", "SHARE", LAB, path.impairments.loss, loss,
            "Packets lost at random in each direction, such as 3%")
    },
    parameter!("drop", "PACKETS", LAB, path.impairments.drop, |t| faults(t, false),
        "Drop these packets of each connection: syn, syn-ack, client:N or server:N for a side's Nth data packet, or several, as in syn+server:3-4"),
    parameter!("hold", "PACKETS@TIME", LAB, path.impairments.hold, |t| faults(t, true),
        "Hold these packets back while later ones pass, as in server:3@20ms"),
    parameter!("duplicate", "PACKETS", LAB, path.impairments.duplicate, |t| faults(t, false),
        "Deliver these packets twice"),
    parameter!("black-hole", "BYTES", LAB, path.impairments.black_hole, |t| or_none(t, |t| number(t, 100..=65_000)),
        "Larger IP packets vanish, with no ICMP"),
    parameter!("middlebox", "drop|reset", LAB, path.impairments.middlebox, |t| or_none(t, |t| choose(t, "middlebox", Middlebox::ALL)),
        "What befalls a ClientHello that is not whole in its first segment"),
    parameter!("fault-every", "N", LAB, path.impairments.fault_every, |t| number(t, 1..=u64::MAX),
        "Let the five faults above hit one connection of this many"),
    parameter!("initcwnd", "N", LAB, path.initcwnd, |t| number(t, 1..=10_000),
        "The initial congestion window of both hosts, in segments"),
    parameter!("client-initcwnd", "N", LAB, path.client_initcwnd, |t| number(t, 1..=10_000).map(Some),
        "Another initial window for the client's TCP"),
    parameter!("receive-window", "SIZE", LAB, path.receive_window, receive_window,
        "The largest window that the client's TCP advertises"),
    parameter!("mtu", "N", LAB, path.mtu, |t| number(t, 576..=65_000),
        "The largest IP packet"),
    parameter!("capture", SWITCH, LAB, capture, switch,
        "Capture both ends; without it there is no breakdown, only the client's own timing"),
    parameter!("embed-keys", SWITCH, LAB, embed_keys, switch,
        "Put the secrets into the captures too, so that Wireshark decrypts them unaided"),
    parameter!("energy", "METER", LAB, energy, |t| t.parse(),
        "The energy meter: auto, off, rapl, pmic, hwmon:CHIP, or a .csv file of power samples"),
    parameter!("repeats", "N", LAB, repeats, |t| number(t, 1..=1000),
        "Run each point this many times, in shuffled order, each time with the next seed"),
];

impl Setup {
    /// Sets one key, as a flag or a scenario file would.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        if let Some(parameter) = PARAMETERS.iter().find(|p| p.name == key) {
            return (parameter.set)(&mut self.endpoints, text);
        }
        let parameter = LAB_PARAMETERS.iter().find(|p| p.name == key);
        (parameter.ok_or("unknown key")?.set)(self, text)?;
        self.endpoints.quic_initial_window = self.path.initcwnd;
        Ok(())
    }

    /// Every key, with its value as [`Self::set`] reads it, unless it is unset.
    pub fn values(&self) -> impl Iterator<Item = (&'static str, Option<String>)> {
        let endpoints = PARAMETERS
            .iter()
            .map(|p| (p.name, (p.get)(&self.endpoints)));
        endpoints.chain(LAB_PARAMETERS.iter().map(|p| (p.name, (p.get)(self))))
    }

    /// Finds the first contradiction.
    pub(super) fn check(&self) -> Result<(), Conflict> {
        self.endpoints.check()?;
        let (path, link) = (&self.path, &self.path.impairments);
        let in_quic = |wrong: bool| wrong && self.endpoints.transport == Transport::Quic;
        let tcp_packets = |faults: &[Fault]| in_quic(faults.iter().any(Fault::needs_tcp));
        let no_such_packet = "QUIC's datagrams are named client:N and server:N";
        let tcp_only = "it applies to TCP only";
        #[rustfmt::skip]
        let conflicts = [
            (tcp_packets(&link.drop), "drop", no_such_packet),
            (tcp_packets(&link.hold), "hold", no_such_packet),
            (tcp_packets(&link.duplicate), "duplicate", no_such_packet),
            (in_quic(link.middlebox.is_some()), "middlebox", tcp_only),
            (in_quic(path.client_initcwnd.is_some()), "client-initcwnd", tcp_only),
            (in_quic(path.receive_window.is_some()), "receive-window", tcp_only),
            (in_quic(path.mtu < 1228), "mtu", "QUIC needs at least 1228"),
        ];
        match conflicts.into_iter().find(|conflict| conflict.0) {
            Some((_, parameter, message)) => Err(Conflict { parameter, message }),
            None => Ok(()),
        }
    }
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            endpoints: Settings::default(),
            path: Path::default(),
            capture: true,
            embed_keys: false,
            energy: EnergySource::Auto,
            repeats: 1,
        }
    }
}

/// A key as it is compared: case is ignored, and `_` stands for `-`.
pub(super) fn fold(key: &str) -> String {
    key.trim().to_lowercase().replace('_', "-")
}

pub(super) fn known_key(typed: &str) -> Result<&'static str, String> {
    let typed = fold(typed);
    let endpoints = PARAMETERS.iter().map(|p| p.name);
    let names = endpoints.chain(LAB_PARAMETERS.iter().map(|p| p.name));
    let scored = names.map(|name| (strsim::jaro_winkler(name, &typed), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, name)) if name == typed => Ok(name),
        Some((0.8.., name)) => Err(format!("unknown key; did you mean {name}?")),
        _ => Err("unknown key; `tlsprof run --help` lists them".to_owned()),
    }
}

/// Whether this value is a path, which may hold commas and is relative to where it was written.
pub(super) fn names_file(key: &str, value: &str) -> bool {
    match fold(key).as_str() {
        "energy" => matches!(value.parse(), Ok(EnergySource::Csv(_))),
        key => PARAMETERS
            .iter()
            .any(|p| p.name == key && p.value_name == "FILE"),
    }
}

fn delay(text: &str) -> Result<Duration, String> {
    let delay = Some(time(text)?).filter(|delay| delay.as_secs_f64() <= 60.0);
    delay.ok_or_else(|| format!("{text} is over the limit of 60s"))
}

fn rate(text: &str) -> Result<Option<u64>, String> {
    if ["unlimited", "none"].contains(&fold(text).as_str()) {
        return Ok(None);
    }
    match parse_rate(text).map_err(|error| error.to_string())? {
        0..1000 => Err(format!(
            "{text} is under 1kbit; for no limit, write unlimited"
        )),
        bits => Ok(Some(bits)),
    }
}

fn show_rate(bits: u64) -> String {
    let units = [(1_000_000_000, "Gbit"), (1_000_000, "Mbit"), (1000, "kbit")];
    let whole = units.into_iter().find(|unit| bits.is_multiple_of(unit.0));
    let (scale, unit) = whole.unwrap_or((1, "bit"));
    format!("{}{unit}", bits / scale)
}

fn loss(text: &str) -> Result<f64, String> {
    let share = Some(parse_share(text).map_err(|error| error.to_string())?);
    let share = share.filter(|share| *share <= 1.0);
    share.ok_or_else(|| format!("{text} is over 100%"))
}

fn receive_window(text: &str) -> Result<Option<u32>, String> {
    match size(text, 1 << 30)? {
        0..1024 => Err(format!("{text} is under 1KiB")),
        bytes => Ok(Some(bytes as u32)),
    }
}

fn faults(text: &str, timed: bool) -> Result<Vec<Fault>, String> {
    let items = text.split('+').filter(|_| fold(text) != "none");
    let faults = items.map(str::parse).collect::<Result<Vec<Fault>, _>>()?;
    match faults.iter().find(|fault| fault.delay.is_some() != timed) {
        Some(fault) if timed => Err(format!("say for how long, as in {fault}@20ms")),
        Some(_) => Err("only hold takes a time".to_owned()),
        None => Ok(faults),
    }
}

impl Show for Vec<Fault> {
    fn show(&self) -> Option<String> {
        let faults: Vec<_> = self.iter().map(Fault::to_string).collect();
        (!faults.is_empty()).then(|| faults.join("+"))
    }
}

crate::endpoint::parameters::show_by_display!(u32, Distribution, EnergySource, Middlebox);
