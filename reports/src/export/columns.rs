//! A handshake as one flat row. CSV and Parquet share these columns.

use std::borrow::Cow;
use std::sync::LazyLock;

use itertools::Itertools;
use tlsprof_dissect::{
    Cause, Handshake, HostCause, Key, Offered, OqsTime, Purpose, Side, Timestamp,
};

use super::csv_line;
use crate::stats::chain_bytes;

/// The columns of a table of handshakes, and of one with predictions. `docs/json.md` lists them.
static COLUMNS: LazyLock<[Vec<Column>; 2]> = LazyLock::new(|| {
    [false, true].map(|predicted| {
        let mut columns = Columns::default();
        columns.connection();
        columns.negotiation();
        columns.times();
        columns.sizes();
        let codes = |h: &Handshake| h.findings.iter().map(|f| f.code).join(" ");
        columns.formatted("findings", move |h| Some(codes(h)));
        if predicted {
            columns.prediction();
        }
        // No column ever moves, so newer ones follow those of a prediction.
        columns.addresses();
        columns.offer();
        columns.float("waited_before_us", |h| h.waited_before_us);
        columns.0
    })
});

pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) value: Value,
}

/// A column's type, and the way to its value. `None` is what was not measured.
pub(crate) enum Value {
    Text(TextGetter),
    Integer(Getter<i64>),
    Float(Getter<f64>),
    Flag(Getter<bool>),
    Time(Getter<Timestamp>),
}

type Getter<T> = Box<dyn Fn(&Handshake) -> Option<T> + Send + Sync>;
type TextGetter = Box<dyn Fn(&Handshake) -> Option<Cow<'_, str>> + Send + Sync>;

/// A function that reads one value of a handshake.
trait Get<T>: Fn(&Handshake) -> Option<T> + Send + Sync + 'static {}
impl<T, F: Fn(&Handshake) -> Option<T> + Send + Sync + 'static> Get<T> for F {}

/// The header of a CSV of handshakes, with or without the columns of a prediction.
pub fn csv_header(predicted: bool) -> Vec<u8> {
    csv_line(columns(predicted).map(|column| &column.name))
}

/// One handshake as a line of CSV.
pub fn csv_row(handshake: &Handshake, predicted: bool) -> Vec<u8> {
    csv_line(columns(predicted).map(|column| column.cell(handshake).unwrap_or_default()))
}

pub(super) fn columns(predicted: bool) -> impl Iterator<Item = &'static Column> {
    COLUMNS[usize::from(predicted)].iter()
}

impl Column {
    fn cell<'a>(&self, handshake: &'a Handshake) -> Option<Cow<'a, str>> {
        Some(match &self.value {
            Value::Text(get) => get(handshake)?,
            Value::Integer(get) => get(handshake)?.to_string().into(),
            // The point keeps readers that guess types from taking a column of zeros for integers.
            Value::Float(get) => format!("{:?}", get(handshake)?).into(),
            Value::Flag(get) => get(handshake)?.to_string().into(),
            Value::Time(get) => get(handshake)?.to_string().into(),
        })
    }
}

#[derive(Default)]
struct Columns(Vec<Column>);

impl Columns {
    fn connection(&mut self) {
        self.integer("schema_version", |h| Some(h.schema_version));
        self.key("transport", |h| Some(h.transport));
        self.formatted("client", |h| Some(h.client));
        self.formatted("server", |h| Some(h.server));
        self.time("start_time", |h| Some(h.start_time));
        self.time("client_hello_time", |h| h.client_hello_time);
        self.integer("first_frame", |h| Some(h.first_frame));
        self.integer("last_frame", |h| Some(h.last_frame));
        self.key("outcome", |h| Some(h.outcome));
        self.key("reached", |h| Some(h.reached));
        self.text("failure_reason", |h| Some(&h.failure.as_ref()?.reason));
        self.key("failure_by", |h| h.failure.as_ref()?.by);
        self.key("vantage", |h| h.vantage);
        self.integer("client_retransmissions", |h| Some(h.retransmissions.client));
        self.integer("server_retransmissions", |h| Some(h.retransmissions.server));
        self.integer("extra_round_trips", |h| h.extra_round_trips);
        self.float("wifi_signal_dbm", |h| h.wifi?.mean_signal_dbm);
        self.float("wifi_rate_mbps", |h| h.wifi?.mean_rate_mbps);
        self.integer("wifi_retries", |h| Some(h.wifi?.retries));
    }

    fn negotiation(&mut self) {
        self.text("sni", |h| h.sni.as_deref());
        self.text("alpn", |h| h.alpn.as_deref());
        self.integer("version", |h| h.version);
        self.text("version_name", |h| h.version_name.as_deref());
        self.integer("cipher_suite", |h| h.cipher_suite);
        self.text("cipher_suite_name", |h| h.cipher_suite_name.as_deref());
        self.integer("group", |h| h.group);
        self.text("group_name", |h| h.group_name.as_deref());
        self.integer("signature_scheme", |h| h.signature_scheme);
        self.text("signature_scheme_name", |h| {
            h.signature_scheme_name.as_deref()
        });
        self.flag("hello_retry", |h| Some(h.hello_retry));
        self.flag("resumed", |h| h.resumed);
        self.flag("early_data", |h| Some(h.early_data));
    }

    fn addresses(&mut self) {
        self.formatted("client_address", |h| Some(h.client.ip()));
        self.integer("client_port", |h| Some(h.client.port()));
        self.formatted("server_address", |h| Some(h.server.ip()));
        self.integer("server_port", |h| Some(h.server.port()));
    }

    fn offer(&mut self) {
        self.key("post_quantum", |h| h.post_quantum);
        let mut codes = |name, get: fn(&Offered) -> &[u16]| {
            self.formatted(name, move |h| {
                Some(get(h.offered.as_ref()?).iter().join(" "))
            })
        };
        codes("offered_versions", |offer| &offer.versions);
        codes("offered_groups", |offer| &offer.groups);
        codes("offered_key_shares", |offer| &offer.key_shares);
        codes("offered_signature_schemes", |o| &o.signature_schemes);
    }

    fn prediction(&mut self) {
        self.float("predicted_latency_us", |h| h.predicted_latency_us);
        for &cause in Cause::ALL {
            let name = format!("predicted_{cause}_us");
            self.float(&name, move |h| Some(h.predicted_causes_us?[cause]));
        }
        self.float("predicted_min_us", |h| Some(h.predicted_range_us?[0]));
        self.float("predicted_max_us", |h| Some(h.predicted_range_us?[1]));
        self.float("predicted_last_byte_us", |h| h.predicted_last_byte_us);
    }

    fn times(&mut self) {
        self.float("rtt_us", |h| h.rtt_us);
        self.float("latency_us", |h| h.latency_us);
        self.float("intended_latency_us", |h| h.intended_latency_us);
        self.float("phase_tcp_us", |h| h.phases_us.tcp);
        self.float("phase_tls_us", |h| h.phases_us.tls);
        self.float("first_byte_us", |h| h.phases_us.first_byte);
        self.float("last_byte_us", |h| h.phases_us.last_byte);
        self.float("preamble_us", |h| Some(h.preamble.as_ref()?.duration_us));
        for &cause in Cause::ALL {
            self.float(&format!("{cause}_us"), move |h| Some(h.causes_us?[cause]));
        }
        for side in Side::BOTH {
            for &cause in HostCause::ALL {
                self.float(&format!("{side}_{cause}_us"), move |h| {
                    Some(h.hosts_us?[side]?[cause])
                });
            }
        }
        let mut oqs = |name, get: fn(OqsTime) -> f64| self.float(name, move |h| h.oqs_us.map(get));
        oqs("oqs_keypair_us", |time| time.keypair);
        oqs("oqs_encaps_us", |time| time.encaps);
        oqs("oqs_decaps_us", |time| time.decaps);
        oqs("oqs_sign_us", |time| time.sign);
        oqs("oqs_verify_us", |time| time.verify);
    }

    fn sizes(&mut self) {
        self.integer("server_certificates", |h| {
            Some(h.server_certificates.as_ref()?.len())
        });
        self.integer("client_certificates", |h| {
            Some(h.client_certificates.as_ref()?.len())
        });
        self.integer("chain_bytes", chain_bytes);
        self.integer("estimated_chain_bytes", |h| {
            Some(h.chain_estimate?.estimated_bytes)
        });
        self.integer("server_flight_bytes", |h| h.server_flight_bytes);
        self.integer("wire_bytes", |h| Some(h.wire_bytes));
        for &purpose in Purpose::ALL {
            self.integer(&format!("{purpose}_bytes"), move |h| Some(h.bytes[purpose]));
        }
    }

    fn text(&mut self, name: &str, get: fn(&Handshake) -> Option<&str>) {
        self.push(name, Value::Text(Box::new(move |h| get(h).map(Cow::from))));
    }

    fn key<K: Key>(&mut self, name: &str, get: impl Get<K>) {
        self.push(
            name,
            Value::Text(Box::new(move |h| Some(get(h)?.name().into()))),
        );
    }

    fn formatted<T: ToString>(&mut self, name: &str, get: impl Get<T>) {
        let text: TextGetter = Box::new(move |h| Some(get(h)?.to_string().into()));
        self.push(name, Value::Text(text));
    }

    fn integer<T: TryInto<i64>>(&mut self, name: &str, get: impl Get<T>) {
        let get = move |h: &Handshake| get(h)?.try_into().ok();
        self.push(name, Value::Integer(Box::new(get)));
    }

    fn float(&mut self, name: &str, get: impl Get<f64>) {
        self.push(name, Value::Float(Box::new(get)));
    }

    fn flag(&mut self, name: &str, get: impl Get<bool>) {
        self.push(name, Value::Flag(Box::new(get)));
    }

    fn time(&mut self, name: &str, get: impl Get<Timestamp>) {
        self.push(name, Value::Time(Box::new(get)));
    }

    fn push(&mut self, name: &str, value: Value) {
        let name = name.to_owned();
        self.0.push(Column { name, value });
    }
}
