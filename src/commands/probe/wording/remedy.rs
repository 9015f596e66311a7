//! What to change on an endpoint.

use tlsprof_dissect::Remedy;
use tlsprof_workload::endpoint::probe::{Ending, Reason, Stage, Verdict};

use super::story::Story;

impl Story<'_> {
    pub(in crate::commands::probe) fn remedy(&self) -> Option<Remedy> {
        let attempts = || self.outcome.attempts.iter();
        let all_hang = attempts().all(|a| a.ending == Ending::TimedOut);
        let furthest = attempts().map(|a| a.stage).max()?;
        if let Some(reason) = self.outcome.reason {
            return Some(match reason {
                Reason::NoTls13 => Remedy::EnableTls13,
                Reason::NoPostQuantumGroup => Remedy::EnablePostQuantum,
                Reason::PrefersClassical => Remedy::RankPostQuantumFirst,
                Reason::OtherGroup => Remedy::EnableProbedGroup,
                Reason::NameBlocked => Remedy::FindNameFilter,
                Reason::NameRefused => Remedy::AcceptName,
                Reason::StarttlsFailed if all_hang => Remedy::AwaitGreeting,
                Reason::StarttlsFailed => Remedy::EnableStarttls,
                Reason::OnlyShortReplies => Remedy::ShrinkDatagrams,
                Reason::NoRoute => Remedy::ProbeFromElsewhere,
                Reason::Unresolved => Remedy::CheckDns,
                Reason::BadTarget => Remedy::CorrectTarget,
            });
        }
        Some(match self.outcome.verdict {
            Verdict::Ready | Verdict::PostQuantumOnly => return None,
            Verdict::ReadyButClassical => Remedy::PreferPostQuantum,
            Verdict::LargeAnswer if self.is_quic() => Remedy::ShrinkDatagrams,
            Verdict::LargePacketsAndMore if self.is_quic() => Remedy::ShrinkDatagramsOrUpdate,
            Verdict::SplitHello if self.is_quic() => Remedy::ReadAllInitials,
            Verdict::NoConnection if self.is_quic() => Remedy::OpenUdp,
            Verdict::LargePackets | Verdict::LargeAnswer => Remedy::ClampMss,
            Verdict::LargePacketsAndMore => Remedy::ClampMssOrUpdate,
            Verdict::LargeHello | Verdict::GroupRefused => Remedy::AcceptHybridHello,
            Verdict::SplitHello => Remedy::ReadWholeHello,
            Verdict::Inconsistent => Remedy::CaptureAtServer,
            Verdict::TooSlow => Remedy::WaitLonger,
            // No ClientHello was even acknowledged, and a slow server would have done that.
            Verdict::NoHandshake if all_hang && furthest == Stage::HelloSent => Remedy::FindStop,
            Verdict::NoHandshake if all_hang => Remedy::WaitLonger,
            Verdict::NoHandshake if furthest >= Stage::ServerHello => Remedy::ReadLog,
            Verdict::NoHandshake => Remedy::CheckServerName,
            Verdict::Unexplained => Remedy::FindStop,
            Verdict::NoConnection => Remedy::OpenPath,
            Verdict::NotTls => Remedy::ChooseStarttls,
        })
    }
}
