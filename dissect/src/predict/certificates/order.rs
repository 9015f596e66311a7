//! Which certificate issued which, judged by names and key ids. Signatures are not verified.

use crate::base::units::format_count;
use crate::model::{Certificate, Code, Finding};
use crate::pki::x509::der::Element;
use crate::pki::x509::fields::{AUTHORITY_KEY_ID, Fields, SUBJECT_KEY_ID};

/// Every pair is compared, so certificates after these are left out of the comparison.
const MOST_LINKED: usize = 500;

/// The certificates of one chain, and how they relate.
pub(in crate::predict) struct Links<'a> {
    chain: &'a [Certificate],
    ids: Vec<KeyIds<'a>>,
    /// From the leaf upwards.
    path: Vec<usize>,
}

#[derive(Default)]
struct KeyIds<'a> {
    subject: Option<&'a [u8]>,
    authority: Option<&'a [u8]>,
}

impl<'a> Links<'a> {
    pub(in crate::predict) fn of(chain: &'a [Certificate]) -> Self {
        let ids = chain.iter().take(MOST_LINKED).map(KeyIds::of).collect();
        let mut links = Self {
            chain,
            ids,
            path: Vec::new(),
        };
        // The first is the leaf, unless it issued another and so the chain is out of order.
        let mut next = links
            .all()
            .find(|&i| !links.issues_another(i))
            .or(links.all().next());
        while let Some(child) = next {
            links.path.push(child);
            let unused = |i: &usize| !links.path.contains(i) && links.original(*i).is_none();
            next = links.all().filter(|&i| links.issued(i, child)).find(unused);
        }
        links
    }

    /// The certificate whose key signs the handshake.
    pub(in crate::predict) fn leaf(&self) -> Option<&'a Certificate> {
        self.path.first().map(|&index| &self.chain[index])
    }

    /// Every index: the path from the leaf, and then the others as they came.
    pub(in crate::predict) fn right_order(&self) -> impl Iterator<Item = usize> + use<> {
        let path = self.path.clone();
        let others: Vec<_> = (0..self.chain.len())
            .filter(|i| !path.contains(i))
            .collect();
        path.into_iter().chain(others)
    }

    /// The certificates here that may have issued the one at `child`.
    pub(in crate::predict) fn issuers(
        &self,
        child: usize,
    ) -> impl Iterator<Item = &'a Certificate> {
        let issuers = self
            .all()
            .filter(move |&i| child < MOST_LINKED && self.issued(i, child));
        issuers.map(|index| &self.chain[index])
    }

    /// The certificates that no client needs, each with the reason.
    pub(in crate::predict) fn needless(&self) -> impl Iterator<Item = (usize, Finding)> {
        self.all().filter_map(|index| {
            let (code, what) = self.why_needless(index)?;
            let bytes = format_count(self.chain[index].der_bytes.into());
            let predicate = format!("({bytes} bytes) {what}");
            Some((index, Finding::of_certificate(index, code, &predicate)))
        })
    }

    pub(in crate::predict) fn wrong_order(&self) -> Option<Finding> {
        (!self.path.is_sorted()).then(|| {
            let places: Vec<_> = self
                .path
                .iter()
                .map(|index| (index + 1).to_string())
                .collect();
            let message = format!(
                "The certificates are out of order: from the leaf up, they go {}.",
                places.join(", ")
            );
            Finding::of_chain(Code::WrongOrder, message)
        })
    }

    fn why_needless(&self, index: usize) -> Option<(Code, String)> {
        if self.path.first() == Some(&index) || self.chain[index].subject.is_none() {
            None
        } else if let Some(original) = self.original(index) {
            Some((
                Code::DuplicateCertificate,
                format!("repeats certificate {}", original + 1),
            ))
        } else if self.issued(index, index) {
            let what = "is a root. A client trusts only the roots that it already has, so sending one is of no use";
            Some((Code::RootSent, what.into()))
        } else if !self.issues_another(index) {
            Some((
                Code::UnrelatedCertificate,
                "issued none of the others".into(),
            ))
        } else {
            None
        }
    }

    fn all(&self) -> std::ops::Range<usize> {
        0..self.ids.len()
    }

    /// The earlier certificate that this one repeats.
    fn original(&self, index: usize) -> Option<usize> {
        (0..index).find(|&earlier| self.chain[earlier].der == self.chain[index].der)
    }

    fn issues_another(&self, parent: usize) -> bool {
        // A root does not count: its cross-signed twin has its name and key, and so "issued" it.
        self.all()
            .any(|child| self.issued(parent, child) && !self.issued(child, child))
    }

    fn issued(&self, parent: usize, child: usize) -> bool {
        let names = self.chain[parent]
            .subject
            .as_ref()
            .zip(self.chain[child].issuer.as_ref());
        let ids = self.ids[parent].subject.zip(self.ids[child].authority);
        names.is_some_and(|(a, b)| a.eq_ignore_ascii_case(b)) && ids.is_none_or(|(a, b)| a == b)
    }
}

impl<'a> KeyIds<'a> {
    fn of(certificate: &'a Certificate) -> Self {
        const KEY_IDENTIFIER: u8 = 0x80;
        let Some(fields) = Fields::of(&certificate.der) else {
            return Self::default();
        };
        let value = |oid| fields.extension(oid).and_then(Element::first);
        let authority =
            value(AUTHORITY_KEY_ID).and_then(|id| id.children().next()?.tagged(KEY_IDENTIFIER));
        Self {
            subject: value(SUBJECT_KEY_ID).map(|id| id.content),
            authority: authority.map(|id| id.content),
        }
    }
}
