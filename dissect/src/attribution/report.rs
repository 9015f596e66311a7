//! Writes the critical path into a handshake's result.

use super::wording::name_frames;
use super::{Attribution, Spent};
use crate::spans::HostInterval;
use crate::time::{MILLI, format_nanos, micros};
use crate::timeline::Timeline;
use crate::{Cause, Causes, Code, Finding, Handshake, Side, Step};

impl Attribution {
    pub(crate) fn describe(&self, timeline: &Timeline, handshake: &mut Handshake) {
        let mut spent = Spent::default();
        for stretch in &self.path {
            spent[stretch.cause] += stretch.end - stretch.start;
        }
        handshake.causes_us = Some(Causes::from_fn(|cause| micros(spent[cause])));
        handshake.extra_round_trips = Some(self.window_rounds + u32::from(handshake.hello_retry));
        let server_flights = self
            .flights
            .iter()
            .filter(|flight| flight.from == Side::Server);
        handshake.path.initial_window = (server_flights
            .filter(|flight| !flight.began_shrunk(timeline)))
        .find_map(|flight| flight.window(timeline))
        .filter(|_| self.window_rounds > 0);
        handshake.critical_path = (self.path.iter())
            .map(|stretch| Step {
                cause: stretch.cause,
                start_us: micros(stretch.start),
                end_us: micros(stretch.end),
                frame: stretch.frame,
            })
            .collect();

        let stalls = self
            .stalls
            .iter()
            .filter_map(|stall| stall.finding(timeline, &self.flights[stall.flight]));
        handshake.findings.extend(stalls);
        let hosts = Side::BOTH
            .into_iter()
            .filter_map(|side| self.slow_host(timeline, side, &spent));
        handshake.findings.extend(hosts);
        if !timeline.delay_known && spent[Cause::Unattributed] > 0 {
            let time = spent[Cause::Unattributed];
            let message = format!(
                "{}: no bare ACK or SYN times the path, so its delay cannot be told from the hosts' own.",
                format_nanos(time)
            );
            let finding = Finding::new(
                Code::Ambiguous,
                message,
                vec![handshake.first_frame, handshake.last_frame],
            );
            handshake
                .findings
                .push(finding.costing(Cause::Unattributed, micros(time)));
        }
    }

    /// A host is named when it took both a tenth of the handshake and longer than any cryptography does.
    fn slow_host(&self, timeline: &Timeline, side: Side, spent: &Spent) -> Option<Finding> {
        let cause = Cause::host(side);
        if spent[cause] < (timeline.end / 10).max(10 * MILLI) {
            return None;
        }
        let own = self.path.iter().filter(|stretch| stretch.cause == cause);
        let longest = own.max_by_key(|stretch| stretch.end - stretch.start)?;
        let frames: Vec<_> = Some(longest.frame)
            .filter(|&frame| frame > 0)
            .into_iter()
            .collect();
        let message = format!(
            "{}: the {side} was computing or waiting, {} of it before {}.",
            format_nanos(spent[cause]),
            format_nanos(longest.end - longest.start),
            name_frames(&frames),
        );
        let code = if side == Side::Client {
            Code::ClientDelay
        } else {
            Code::ServerDelay
        };
        Some(Finding::new(code, message, frames).costing(cause, micros(spent[cause])))
    }

    /// The hosts' stretches, each on its own host's clock.
    pub(crate) fn host_intervals(&self, timeline: &Timeline) -> Vec<HostInterval> {
        let interval = |stretch: &super::Stretch| {
            let side = Side::BOTH
                .into_iter()
                .find(|&side| Cause::host(side) == stretch.cause)?;
            let origin = timeline.origin + timeline.clock_offset[side];
            Some(HostInterval {
                side,
                start: origin + stretch.start,
                end: origin + stretch.end,
            })
        };
        self.path.iter().filter_map(interval).collect()
    }
}
