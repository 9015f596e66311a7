//! What each endpoint's chain would cost with ML-DSA, by the model of `chain`.

use std::collections::BTreeMap;

use tlsprof_dissect::Transport;
use tlsprof_dissect::algorithms::signature_named;
use tlsprof_dissect::chain::{Assessment, CertificateFile, Options, Reissue, Survey};
use tlsprof_workload::endpoint::probe::Chain;

const ALGORITHMS: [&str; 2] = ["mldsa44", "mldsa65"];

/// The extra round trips with each of [`ALGORITHMS`]. A chain that cannot be read has none.
pub(super) type Costs = [Option<u32>; 2];

/// The costs of each chain. Equal chains are assessed once.
pub(super) fn costs(chains: &[Option<&Chain>], transport: Transport) -> Vec<Costs> {
    // A survey holds a limited number of chains.
    let parts = chains.chunks(Survey::MOST_CHAINS);
    parts.flat_map(|part| assess(part, transport)).collect()
}

fn assess(chains: &[Option<&Chain>], transport: Transport) -> Vec<Costs> {
    let mut by_staple = BTreeMap::<_, Survey>::new();
    for (index, chain) in chains.iter().enumerate() {
        if let Some(chain) = chain
            && let Ok(file) = CertificateFile::parse(&chain.certificates.concat(), "")
        {
            let survey = by_staple.entry(chain.staple_bytes).or_default();
            survey.add_file(&index.to_string(), file.certificates);
        }
    }
    let mut costs = vec![Costs::default(); chains.len()];
    for (staple_bytes, survey) in by_staple {
        let options = Options {
            transport: Some(transport),
            staple_bytes: staple_bytes.try_into().ok(),
            ..Options::default()
        };
        for (column, algorithm) in ALGORITHMS.into_iter().enumerate() {
            let reissue = Reissue {
                leaf: signature_named(algorithm),
                ..Reissue::default()
            };
            for assessment in survey.assess(&options, &reissue) {
                for index in assessment
                    .files
                    .iter()
                    .flat_map(|name| name.parse::<usize>())
                {
                    costs[index][column] = extra_round_trips(&assessment);
                }
            }
        }
    }
    costs
}

/// As `chain` gates on it: SCTs and a staple are taken to follow the issuers.
fn extra_round_trips(assessment: &Assessment) -> Option<u32> {
    let if_all_change = assessment.reissue.as_ref()?.extra_round_trips_if_all_change;
    assessment.extra_round_trips.max(if_all_change)
}
