//! A column of labels beside a time axis. They move apart to make room for each other.

use std::ops::Range;

use plotters::prelude::DrawingBackend;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, Drawn};
use super::font::{LABEL, Type};
use crate::render::palette::PALE;

/// The run of a line that leads to a label.
pub(super) const LEADER: i32 = 16;

pub(super) struct Label {
    pub(super) at_us: f64,
    pub(super) lines: Vec<(String, Type)>,
}

pub(super) struct Column {
    /// Where the leaders begin.
    x: i32,
    /// `LEADER` for labels to the right of `x`, and its negative for labels to the left.
    reach: i32,
    /// In order of time.
    labels: Vec<Label>,
}

impl Label {
    fn height(&self) -> i32 {
        self.lines.len() as i32 * LABEL.line_height() + 6
    }
}

impl Column {
    pub(super) fn new(x: i32, reach: i32, labels: Vec<Label>) -> Self {
        Self { x, reach, labels }
    }

    pub(super) fn height(&self) -> i32 {
        self.labels.iter().map(Label::height).sum()
    }

    pub(super) fn draw<B: DrawingBackend>(
        &self,
        canvas: &Canvas<B>,
        room: Range<i32>,
        y_of: impl Fn(f64) -> i32,
    ) -> Drawn<B> {
        let Self { labels, x, reach } = self;
        let (line, half) = (LABEL.line_height(), LABEL.line_height() / 2);
        let anchor = if *reach > 0 { HPos::Left } else { HPos::Right };
        let wishes = Vec::from_iter(labels.iter().map(|l| (y_of(l.at_us) - half, l.height())));
        let tops = spread(&wishes, room.start - half, room.end);
        for (label, top) in labels.iter().zip(tops) {
            let first = top + half;
            let leader = [(*x, y_of(label.at_us)), (x + reach * 3 / 4, first)];
            canvas.line(&leader, PALE, 1)?;
            for ((text, font), y) in label.lines.iter().zip((first + 1..).step_by(line as usize)) {
                canvas.text(text, *font, (x + reach, y), anchor)?;
            }
        }
        Ok(())
    }
}

/// The top of each label: as near to the wanted one as it can be, with none overlapping or outside.
fn spread(wishes: &[(i32, i32)], top: i32, bottom: i32) -> Vec<i32> {
    let mut free = top;
    let mut tops = Vec::new();
    for &(wish, height) in wishes {
        tops.push(wish.max(free));
        free = wish.max(free) + height;
    }
    let mut limit = bottom;
    for (top, &(_, height)) in tops.iter_mut().zip(wishes).rev() {
        *top = (*top).min(limit - height);
        limit = *top;
    }
    tops
}

#[cfg(test)]
mod tests {
    use super::spread;

    #[test]
    fn crowded_labels_move_apart_and_stay_inside() {
        assert_eq!(
            spread(&[(-5, 10), (2, 10), (95, 10), (96, 10)], 0, 100),
            [0, 10, 80, 90]
        );
    }
}
