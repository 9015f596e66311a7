//! All that a handshake's messages said, once no more will come.

use std::sync::Arc;

use super::message::{CERTIFICATE, SERVER_HELLO_DONE};
use super::{Chain, Dialogue, FurtherOffers, KeyShares, Milestones};
use crate::base::offset::Offset;
use crate::base::secrets::ClientRandom;
use crate::model::{Evidence, Message, Offered, PerSide, Side, Stage};
use crate::observed::notes::{BlindSpot, Notes};
use crate::observed::trace::Trace;

#[derive(Debug)]
pub(crate) struct Reading {
    pub(crate) reached: Stage,
    pub(crate) client_random: Option<ClientRandom>,
    pub(crate) inner_random: Option<ClientRandom>,
    pub(crate) server_name: Option<String>,
    pub(crate) offered: Option<Offered>,
    pub(crate) further_offers: FurtherOffers,
    pub(crate) alpn: Option<String>,
    pub(crate) early_data: bool,
    /// None unless EncryptedExtensions was read.
    pub(crate) accepts_early_data: Option<bool>,
    pub(crate) ech_offered: bool,
    pub(crate) version: Option<u16>,
    pub(crate) cipher_suite: Option<u16>,
    pub(crate) signature_scheme: Option<u16>,
    pub(crate) hello_retry: bool,
    pub(crate) resumed: Option<bool>,
    pub(crate) shares: KeyShares,
    pub(crate) messages: Vec<Message>,
    /// For each message, where it ends in its sender's stream.
    pub(crate) message_ends: Vec<Offset>,
    /// Each side's longest message, whole or not: its type, and the length of its body.
    pub(crate) longest: PerSide<(u8, u32)>,
    pub(crate) chains: PerSide<Option<Arc<Chain>>>,
    pub(crate) staple_bytes: Option<u32>,
    pub(crate) sct_bytes: Option<u32>,

    /// The memory of the chains that no earlier handshake had.
    pub(crate) new_chain_bytes: usize,
}

impl Dialogue {
    /// What stopped the reading or was hidden from it, if anything.
    pub(crate) fn note_faults(&self, trace: &Trace, notes: &mut Notes) {
        if self.inner_random.is_some() {
            let hello_end = self.ends_from(Side::Client).next().unwrap_or_default();
            notes.add(
                Evidence::EchAccepted,
                trace.frames_of(Side::Client, hello_end.previous()),
            );
        }
        if let Some((sender, offset, reason)) = self.malformed.clone() {
            let frames = trace.frames_of(sender, offset.previous());
            notes.add_blind_spot(
                BlindSpot::Malformed,
                Evidence::Malformed { sender, reason },
                frames,
            );
        }
        if let Some((sender, offset, limit)) = self.limit {
            notes.add_blind_spot(
                BlindSpot::Limit,
                Evidence::Limit { limit },
                trace.frames_of(sender, offset.previous()),
            );
        }
    }

    pub(crate) fn into_reading(self, milestones: &Milestones) -> Reading {
        let (reached, resumed) = (self.reached(milestones), self.resumed(milestones));
        let (hello, reply) = (
            self.client_hello.unwrap_or_default(),
            self.server_hello.as_ref(),
        );
        let chain = self.chains.server.as_deref();
        Reading {
            reached,
            client_random: self.random,
            inner_random: self.inner_random,
            server_name: hello.server_name,
            offered: hello.offered,
            further_offers: hello.further,
            accepts_early_data: self.accepts_early_data,
            longest: self.longest,
            alpn: self.alpn,
            early_data: hello.early_data,
            ech_offered: hello.encrypted_hello,
            version: reply.map(|reply| reply.version),
            cipher_suite: reply.map(|reply| reply.cipher_suite),
            signature_scheme: self.signature_scheme,
            hello_retry: self.retry_end.is_some(),
            resumed,
            shares: self.shares,
            messages: self.messages,
            message_ends: self.message_ends,
            staple_bytes: chain
                .and_then(|chain| chain.staple_bytes)
                .or(self.staple_bytes),
            sct_bytes: chain
                .and_then(|chain| chain.sct_bytes)
                .or(reply.and_then(|reply| reply.sct_bytes)),
            chains: self.chains,
            new_chain_bytes: self.new_chain_bytes,
        }
    }

    fn reached(&self, milestones: &Milestones) -> Stage {
        match () {
            () if milestones.is_complete() => Stage::Finished,
            () if milestones.finished.client.is_some() && !self.is_tls13() => Stage::ClientFlight,
            () if milestones.server_flight.is_some() => Stage::ServerFlight,
            () if self.server_hello_end.is_some() => Stage::ServerHello,
            () if self.retry_end.is_some() => Stage::HelloRetry,
            () => Stage::ClientHello,
        }
    }

    fn resumed(&self, milestones: &Milestones) -> Option<bool> {
        let hello = self.server_hello.as_ref()?;
        let sent = |kind| self.ends_of(Side::Server, kind).next().is_some();
        if self.is_tls13() {
            self.server_hello_end.map(|_| hello.pre_shared_key)
        } else if sent(CERTIFICATE) || sent(SERVER_HELLO_DONE) {
            Some(false)
        } else {
            milestones
                .finished
                .server
                .map(|end| Some(end) == milestones.server_flight)
        }
    }
}

impl Reading {
    /// One side's messages, each with where it ends.
    pub(crate) fn sent_by(&self, side: Side) -> impl Iterator<Item = (&Message, Offset)> {
        let all = self.messages.iter().zip(self.message_ends.iter().copied());
        all.filter(move |(message, _)| message.from == side)
    }
}
