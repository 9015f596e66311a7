//! The scenario file: TOML in, with a line for each mistake, and TOML out.

use std::fs::File;
use std::io::{self, Read};
use std::path::{self, Path};

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::Scenario;
use super::layer::{Assignment, Layer};
use super::mistake::{Mistakes, Origin};
use super::parameters::names_file;
use super::published::{Figure, Published};
use super::values::fold;

const VERSION: &str = "1";
const NOT_PUBLISHED_ROWS: &str =
    "write a list of tables, such as [{ loss = \"3%\", latency-p95 = \"1s\" }]";
const MAX_FILE_BYTES: u64 = 1 << 20;

type Entry<'a, 'i> = (&'a Spanned<DeString<'i>>, &'a Spanned<DeValue<'i>>);

impl Scenario {
    /// Reads a scenario file. Paths in it are relative to its folder.
    pub fn read(path: &Path) -> Result<Self, Mistakes> {
        let name = path.display().to_string();
        let unreadable = |why| Mistakes::one(format!("cannot read {name}: {why}"));
        let text = read_text(path).map_err(unreadable)?;
        Self::parse(&text, &name, path.parent().unwrap_or(path))
    }

    pub(super) fn parse(text: &str, name: &str, folder: &Path) -> Result<Self, Mistakes> {
        let mut reader = Reader {
            text,
            name,
            folder,
            mistakes: Mistakes::default(),
        };
        let table = DeTable::parse(text).map_err(|error| Mistakes::one(reader.syntax(&error)))?;
        if table.get_ref().is_empty() {
            return Err(Mistakes::one(format!("{name} is empty: it sets no key")));
        }
        let scenario = reader.scenario(table.get_ref());
        reader.mistakes.or(scenario)
    }

    /// A file that reads back as this scenario, from any folder.
    pub fn to_toml(&self) -> String {
        let mut text = format!("version = {VERSION}\n");
        if let Some(title) = &self.title {
            text += &format!("title = {}\n", quoted(title));
        }
        if let Some(source) = &self.source {
            text += &format!("source = {}\n", quoted(source));
        }
        text += &self.base.to_toml();
        if !self.published.is_empty() {
            let rows: String = self.published.iter().map(Published::to_toml).collect();
            text += &format!("published = [\n{rows}]\n");
        }
        for (name, case) in &self.cases {
            text += &format!("\n[[case]]\nname = {}\n{}", quoted(name), case.to_toml());
        }
        if let Some(full) = &self.full {
            text += &format!("\n[full]\n{}", full.to_toml());
        }
        text
    }
}

impl Published {
    /// A line of the array.
    fn to_toml(&self) -> String {
        let case = self
            .case
            .iter()
            .map(|name| format!("case = {}", quoted(name)));
        let conditions = self.conditions.to_toml();
        let figures = self.figures.iter().map(Figure::entry);
        let figures = figures.map(|(key, time)| format!("{key} = {}", quoted(&time)));
        let entries = case
            .chain(conditions.lines().map(str::to_owned))
            .chain(figures);
        format!("    {{ {} }},\n", Vec::from_iter(entries).join(", "))
    }
}

impl Layer {
    fn to_toml(&self) -> String {
        let literal = |value: &String| match value.parse::<i64>() {
            Ok(number) if number.to_string() == *value => value.clone(),
            _ => quoted(value),
        };
        let line = |Assignment { key, values, .. }: &Assignment| match &Vec::from_iter(
            values.iter().map(literal),
        )[..]
        {
            [one] => format!("{key} = {one}\n"),
            several => format!("{key} = [{}]\n", several.join(", ")),
        };
        self.0.iter().map(line).collect()
    }
}

/// Text that is not ASCII is always a TOML basic string, because only a basic string allows
/// escapes.
fn quoted(text: &str) -> String {
    if text.is_ascii() {
        return toml::Value::from(text).to_string();
    }
    let json = serde_json::Value::from(text).to_string();
    json.replace('\x7f', "\\u007F")
}

/// `file` as seen from `folder`, in a form that does not depend on the working directory.
pub(super) fn resolve(folder: &Path, file: &str) -> String {
    let joined = folder.join(file);
    let absolute = path::absolute(&joined).unwrap_or(joined);
    absolute.display().to_string()
}

/// The text of a file as any editor saves it: UTF-8 or UTF-16, with any line ending.
fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    let text = tlsprof_capture::text::decode(&bytes);
    if bytes.len() as u64 > MAX_FILE_BYTES || text.contains('\0') {
        return Err(io::Error::other(
            "the file is not a scenario, which is a short TOML text; `tlsprof analyze` reads \
             captures",
        ));
    }
    // Text that was copied from a web page has no-break spaces.
    Ok(text.replace('\u{A0}', " "))
}

struct Reader<'a> {
    text: &'a str,
    name: &'a str,
    folder: &'a Path,
    mistakes: Mistakes,
}

impl Reader<'_> {
    fn scenario(&mut self, table: &DeTable<'_>) -> Scenario {
        let (mut scenario, mut published) = (Scenario::default(), None);
        for entry @ (key, value) in in_file_order(table) {
            match (fold(key.get_ref()).as_str(), value.get_ref()) {
                ("version", version) if scalar(version).as_deref() == Some(VERSION) => {}
                ("version", _) => {
                    // The other keys may mean something else in that version.
                    self.mistakes = Mistakes::default();
                    self.refuse(entry, &format!("this tlsprof reads version {VERSION} only"));
                    return scenario;
                }
                ("title", DeValue::String(title)) => scenario.title = Some(title.to_string()),
                ("title", _) => self.refuse(entry, "write the title in quotes"),
                ("source", DeValue::String(source)) => scenario.source = Some(source.to_string()),
                ("source", _) => self.refuse(entry, "write the source in quotes"),
                ("published", rows) => published = Some((entry, rows)),
                ("case", DeValue::Array(cases)) => {
                    for case in cases.iter() {
                        self.case((key, case), &mut scenario.cases);
                    }
                }
                ("case", _) => self.refuse(entry, "start each case with [[case]]"),
                ("full", DeValue::Table(full)) => {
                    scenario.full = Some(self.layer(in_file_order(full)));
                }
                ("full", _) => self.refuse(entry, "this must be a table that starts with [full]"),
                _ => self.assign(entry, &mut scenario.base),
            }
        }
        // The figures name cases, which may come later in the file.
        match published {
            Some(((key, _), DeValue::Array(rows))) => {
                for row in rows.iter() {
                    self.published((key, row), &mut scenario);
                }
            }
            Some((entry, _)) => self.refuse(entry, NOT_PUBLISHED_ROWS),
            None => {}
        }
        scenario
    }

    fn published(&mut self, row: Entry<'_, '_>, scenario: &mut Scenario) {
        let DeValue::Table(table) = row.1.get_ref() else {
            return self.refuse(row, NOT_PUBLISHED_ROWS);
        };
        let mut published = Published::default();
        for entry @ (key, value) in in_file_order(table) {
            let text = scalar(value.get_ref()).unwrap_or_default();
            match Figure::read(key.get_ref(), &text) {
                Some(Ok(figure)) => published.figures.push(figure),
                Some(Err(why)) => self.refuse(entry, &why),
                None if fold(key.get_ref()) != "case" => {
                    self.assign(entry, &mut published.conditions)
                }
                None if scenario.cases.iter().any(|case| case.0 == text) => {
                    published.case = Some(text)
                }
                None => self.refuse(entry, "no case has this name"),
            }
        }
        scenario.published.push(published);
    }

    fn case(&mut self, entry: Entry<'_, '_>, cases: &mut Vec<(String, Layer)>) {
        let DeValue::Table(table) = entry.1.get_ref() else {
            return self.refuse(entry, "start each case with [[case]]");
        };
        let is_name = |entry: &Entry<'_, '_>| fold(entry.0.get_ref()) == "name";
        let (names, keys): (Vec<_>, _) = in_file_order(table).into_iter().partition(is_name);
        let name = names.first().and_then(|name| scalar(name.1.get_ref()));
        let name = name.unwrap_or_else(|| (cases.len() + 1).to_string());
        if cases.iter().any(|case| case.0 == name) {
            let blamed = *names.first().unwrap_or(&entry);
            self.refuse(blamed, "another case has this name");
        }
        cases.push((name, self.layer(keys)));
    }

    fn layer(&mut self, entries: Vec<Entry<'_, '_>>) -> Layer {
        let mut layer = Layer::default();
        for entry in entries {
            self.assign(entry, &mut layer);
        }
        layer
    }

    fn assign(&mut self, entry @ (key, value): Entry<'_, '_>, layer: &mut Layer) {
        let (origin, key) = (self.origin(key.span().start), key.get_ref());
        let values: Option<Vec<_>> = match value.get_ref() {
            DeValue::Table(_) => {
                return self.refuse(entry, "the only tables are [[case]] and [full]");
            }
            DeValue::Array(items) => items.iter().map(|item| scalar(item.get_ref())).collect(),
            one => scalar(one).map(|one| vec![one]),
        };
        let Some(mut values) = values else {
            let why = "write a number, a string, true, false, or a list of them";
            return self.refuse(entry, why);
        };
        for value in &mut values {
            if names_file(key, value) {
                *value = resolve(self.folder, value);
            } else if value.contains(',') {
                let why = "a value cannot contain a comma; write a list as [\"a\", \"b\"], and a \
                     decimal as 1.5";
                return self.refuse(entry, why);
            }
        }
        match Assignment::new(key, values, origin) {
            Ok(new) if layer.0.iter().any(|old| old.key == new.key) => {
                self.refuse(entry, "the key is set twice");
            }
            Ok(new) => layer.0.push(new),
            Err(mistake) => self.mistakes.add(mistake),
        }
    }

    fn refuse(&mut self, (key, _): Entry<'_, '_>, why: &str) {
        let mistake = self.origin(key.span().start).mistake(key.get_ref(), why);
        self.mistakes.add(mistake);
    }

    fn syntax(&self, error: &toml::de::Error) -> String {
        let offset = error.span().map_or(0, |span| span.start);
        let line = self.text.lines().nth(self.line_number(offset) - 1);
        let line = line.unwrap_or_default().trim();
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        let has_unit = value.contains(|c: char| c.is_alphabetic() || c == '%');
        let hint = match has_unit && !value.contains(['"', '\'']) {
            true => "; names, and numbers with a unit, go in quotes",
            false => "",
        };
        let key: String = key.trim().chars().take(40).collect();
        let why = format!("this is not valid TOML: {}{hint}", error.message());
        self.origin(offset).mistake(&key, why)
    }

    fn origin(&self, offset: usize) -> Origin {
        Origin::File {
            name: self.name.to_owned(),
            line: self.line_number(offset),
        }
    }

    fn line_number(&self, offset: usize) -> usize {
        let before = self.text.bytes().take(offset);
        1 + before.filter(|&byte| byte == b'\n').count()
    }
}

fn in_file_order<'a, 'i>(table: &'a DeTable<'i>) -> Vec<Entry<'a, 'i>> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}

/// The value as it would be typed after a flag.
fn scalar(value: &DeValue<'_>) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.trim().to_owned()),
        DeValue::Integer(number) => {
            let number = i128::from_str_radix(number.as_str(), number.radix());
            Some(number.ok()?.to_string())
        }
        DeValue::Float(number) => Some(number.as_str().parse::<f64>().ok()?.to_string()),
        DeValue::Boolean(on) => Some(if *on { "on" } else { "off" }.to_owned()),
        _ => None,
    }
}
