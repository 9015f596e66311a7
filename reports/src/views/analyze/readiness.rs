//! The section on how many key exchanges are post-quantum, and who holds the rest back.

use itertools::Itertools;
use tlsprof_dissect::algorithms::{group_name, version_name};

use crate::render::document::{Document, Table};
use crate::render::text::{elide, joined, list, percent, plural, time, when, whole};
use crate::stats::{ClientShape, DecliningServer, MissedShare, Readiness, RetryCost, Summary};

/// Each table has at most `most` rows.
pub(super) fn section(document: &mut Document, summary: &Summary, most: usize) {
    let readiness = &summary.post_quantum;
    let Some(share) = readiness.share else {
        return;
    };
    document.heading("Post-quantum key exchange");
    document.paragraph(shares(readiness, share, summary.handshakes));
    let declining = &readiness.declining_servers;
    add_largest(document, declining, most, servers);
    if let count @ 1.. = declining.iter().map(|s| s.without_key_share).sum::<u64>() {
        document.note(format!(
            "In {} the client listed a post-quantum group but sent no key share for it. \
             A server that supports the group may still take the key share that it received.",
            plural(count, "handshake")
        ));
    }
    add_largest(document, &readiness.classical_clients, most, |all| {
        clients("ClientHello that does not offer it", all)
    });
    add_largest(document, &readiness.ready_clients, most, |all| {
        clients("ClientHello that offers it", all)
    });
    if readiness.avoidable_retries.handshakes > 0 {
        document.paragraph(retries(&readiness.avoidable_retries));
        add_largest(document, &readiness.missed_key_shares, most, missed_shares);
    }
    if !readiness.lists_are_whole {
        document.note("There were too many servers or clients to track them all, so a row's count may be too low.");
    }
}

fn shares(readiness: &Readiness, share: f64, all: u64) -> String {
    let others = [
        (readiness.server_declined, "the server declined it in"),
        (readiness.not_offered, "the client did not offer it in"),
        (readiness.unknown, "it is unknown in"),
    ];
    let others = others.iter().filter(|(count, _)| *count > 0);
    let others = list(others.map(|(count, words)| format!("{words} {}", whole(*count))));
    format!(
        "Negotiated in {} of {} ({}){}{others}.",
        whole(readiness.negotiated),
        plural(all, "handshake"),
        percent(share),
        when(!others.is_empty(), "; ")
    )
}

fn add_largest<T>(document: &mut Document, rows: &[T], most: usize, table: fn(&[T]) -> Table) {
    if !rows.is_empty() {
        document.table(table(&rows[..rows.len().min(most)]));
    }
    if rows.len() > most {
        let count = whole(rows.len());
        document.note(format!("The {most} largest. --format json has {count}."));
    }
}

fn servers(servers: &[DecliningServer]) -> Table {
    let name = |server: &DecliningServer| match &server.sni {
        Some(name) => format!("{} ({})", server.server, elide(name, 120)),
        None => server.server.to_string(),
    };
    let chosen = |s: &DecliningServer| s.version_name.iter().chain(&s.group_name).join(", ");
    Table::of(servers)
        .number("Count", |server| whole(server.handshakes))
        .text("Server that declines", name)
        .text("Chose", chosen)
        .number("Example", |s| format!("no. {}", s.example_handshake))
        .table
}

fn clients(header: &str, clients: &[ClientShape]) -> Table {
    let from = |client: &ClientShape| {
        const MOST_NAMED: usize = 3;
        let others = when(client.addresses.len() > MOST_NAMED, " and others");
        client.addresses.iter().take(MOST_NAMED).join(", ") + others
    };
    Table::of(clients)
        .number("Count", |client| whole(client.handshakes))
        .text(header, offer)
        .text("From", from)
        .number("Example", |c| format!("no. {}", c.example_handshake))
        .table
}

fn offer(client: &ClientShape) -> String {
    let ends = [client.versions.iter().min(), client.versions.iter().max()];
    let ends = ends.map(|end| end.copied().map(version_name));
    format!(
        "{}; {}; {}{}",
        groups(&client.groups),
        joined(ends.into_iter().dedup(), " to ").unwrap_or_default(),
        plural(client.signature_schemes.len(), "signature scheme"),
        when(
            client.failed > 0,
            format!("; {} failed", whole(client.failed))
        )
    )
}

fn groups(codes: &[u16]) -> String {
    const MOST_NAMED: usize = 5;
    let mut names = codes.iter().take(MOST_NAMED).map(|&c| group_name(c, None));
    match codes.len() {
        0 => "no group".into(),
        1..=MOST_NAMED => names.join(", "),
        count => format!("{} and {} more", names.join(", "), count - MOST_NAMED),
    }
}

fn retries(cost: &RetryCost) -> String {
    let count = plural(cost.handshakes, "HelloRetryRequest");
    let mut text = format!("A better key share would avoid {count}");
    if let Some(saving) = cost.total_cost_us.map(time) {
        text += &match whole(cost.timed) {
            _ if cost.timed == cost.handshakes => format!(", and save {saving} in all"),
            timed => format!(", and save {saving} in the {timed} that could be timed"),
        };
    }
    text + "."
}

fn missed_shares(missed: &[MissedShare]) -> Table {
    let asked_for =
        |m: &MissedShare| (m.group_name.clone()).unwrap_or(group_name(m.group, None).into());
    Table::of(missed)
        .number("Count", |missed| whole(missed.cost.handshakes))
        .text("Key share sent", |missed| groups(&missed.key_shares))
        .text("Asked for", asked_for)
        .number("Mean cost", |missed| time(missed.cost.mean_us()))
        .number("Example", |m| format!("no. {}", m.example_handshake))
        .table
}
