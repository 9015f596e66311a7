//! The output of `openssl s_client`, which lists the chain that it received as `0 s:`, `1 s:` and
//! so on. It may print fewer certificates than it lists, or others besides, or all of it again.

use std::ops::Range;

use super::FileError;
use crate::model::Certificate;

/// One printing of the chain.
#[derive(Default)]
struct Listing {
    start: usize,
    listed: usize,
    printed: Vec<Certificate>,
}

/// The chain among the certificates `found` at offsets in `text`. In other text, that is all of them.
pub(super) fn chain(
    text: &str,
    found: Vec<(usize, Certificate)>,
) -> Result<Vec<Certificate>, FileError> {
    let (mut listings, staples) = outline(text);
    for (offset, certificate) in found {
        // With -status, an OCSP response is printed with its responder's certificates.
        let next_staple = staples.get(staples.partition_point(|staple| staple.end <= offset));
        if next_staple.is_none_or(|staple| !staple.contains(&offset)) {
            let place = listings.partition_point(|listing| listing.start <= offset) - 1;
            listings[place].printed.push(certificate);
        }
    }
    if let Some(short) = listings.iter().find(|l| l.printed.len() < l.listed) {
        return Err(FileError::NotAllPrinted {
            listed: short.listed,
            printed: short.printed.len(),
        });
    }
    // -prexit and -reconnect print the same chain again.
    listings.dedup_by(|a, b| a.printed == b.printed);
    match <[Listing; 1]>::try_from(listings) {
        Ok([only]) => Ok(only.printed),
        Err(_) => Err(FileError::SeveralChains),
    }
}

/// The listings, of which the first begins with the text, and where OCSP responses are printed.
fn outline(text: &str) -> (Vec<Listing>, Vec<Range<usize>>) {
    let (mut listings, mut staples) = (Vec::new(), Vec::new());
    let (mut listing, mut staple_start, mut offset) = (Listing::default(), None, 0);
    for whole_line in text.split_inclusive(['\n', '\r']) {
        let line = whole_line.trim_ascii();
        let place = line
            .split_once(" s:")
            .map(|(place, _)| place.parse::<u16>());
        if let Some(Ok(place)) = place {
            if place == 0 && listing.listed > 0 {
                listings.push(std::mem::take(&mut listing));
                listing.start = offset;
            }
            listing.listed = listing.listed.max(usize::from(place) + 1);
        } else if line == "OCSP Response Data:" {
            staple_start = staple_start.or(Some(offset));
        } else if line.starts_with("=====") {
            staples.extend(staple_start.take().map(|start| start..offset));
        }
        offset += whole_line.len();
    }
    listings.push(listing);
    (listings, staples)
}
