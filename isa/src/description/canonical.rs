//! The canonical form of a TOML file, by which saved work knows a description or patterns.
//!
//! It is the file's data, with keys in the file's order, and without comments or layout. A table
//! is `{` keys and values `}`, a list `[` values `]`, and a key, string or number its length in
//! bytes, `:` and its text. Blank lines and runs of spaces in a string do not count.
//!
//! ```text
//! effect = "rd  =  0"   # Clears.      {6:effect6:rd = 0}
//! ```
//!
//! Files on users' disks hold digests of this form, so a change to it needs a new format of those.

use toml::de::DeValue;

use super::locate::Layer;
use super::{Description, entry};
use crate::{Error, Source};

impl Description {
    /// The canonical form of each of its files, the base first.
    pub fn canonical(&self) -> Result<Vec<String>, Error> {
        self.layers.iter().map(|layer| canonical(&layer.source)).collect()
    }

    /// As [`Description::canonical`], but a bundled file is only named: releases may reword it.
    pub fn canonical_across_releases(&self) -> Result<Vec<String>, Error> {
        let form = |layer: &Layer| match layer.is_bundled() {
            true => Ok(layer.source.name.clone()),
            false => canonical(&layer.source),
        };
        self.layers.iter().map(form).collect()
    }
}

/// The canonical form of a TOML file.
pub fn canonical(source: &Source) -> Result<String, Error> {
    Ok(of_value(&entry::parse(source)?))
}

fn of_value(value: &DeValue<'_>) -> String {
    match value {
        DeValue::Table(table) => {
            let fields = table
                .iter()
                .map(|(key, value)| of_text(key.get_ref()) + &of_value(value.get_ref()));
            format!("{{{}}}", fields.collect::<String>())
        }
        DeValue::Array(list) => {
            format!("[{}]", list.iter().map(|item| of_value(item.get_ref())).collect::<String>())
        }
        DeValue::String(text) => of_text(text),
        DeValue::Integer(number) => of_text(&number.to_string()),
        DeValue::Float(number) => of_text(&number.to_string()),
        DeValue::Boolean(bit) => of_text(&bit.to_string()),
        DeValue::Datetime(time) => of_text(&time.to_string()),
    }
}

fn of_text(text: &str) -> String {
    let lines = text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    let text = Vec::from_iter(lines.filter(|line| !line.is_empty())).join("\n");
    format!("{}:{text}", text.len())
}

#[test]
fn the_form_is_as_stated() {
    let text = "# A remark.\nb = 0x10\n[[a]]\neffect = '''\n x  =  0\r\n\ny = 1'''\non = [true]";
    let form = canonical(&Source::new("test.toml", text)).unwrap();
    assert_eq!(form, "{1:b4:0x101:a[{6:effect11:x = 0\ny = 12:on[4:true]}]}");
}
