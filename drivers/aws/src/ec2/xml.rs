//! A reply as a tree. It makes a far smaller component than deserializers would.

use quick_xml::{Reader, escape::resolve_xml_entity, events::Event};

/// Dropping a deeper tree could overflow the stack.
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub struct Element {
    pub name: String,
    text: String,
    children: Vec<Element>,
}

impl Element {
    /// The first element at a path such as `instanceState/name`.
    pub fn find(&self, path: &str) -> Option<&Self> {
        path.split('/').try_fold(self, |element, name| {
            element.children.iter().find(|child| child.name == name)
        })
    }

    pub fn own_text(&self) -> &str {
        &self.text
    }

    /// Empty if there is no such element.
    pub fn text(&self, path: &str) -> &str {
        self.find(path).map_or("", Self::own_text)
    }

    /// The members of the list at `path`.
    pub fn items(&self, path: &str) -> &[Self] {
        self.find(path).map_or(&[], |list| &list.children)
    }
}

/// `None` unless the text holds a whole, well-formed element.
pub fn parse(text: &str) -> Option<Element> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Element> = Vec::new();
    loop {
        match (reader.read_event().ok()?, open.last_mut()) {
            (Event::Start(start), _) => {
                let name = start.local_name().into_inner().to_owned();
                open.push(Element { name, ..Element::default() });
            }
            (Event::End(_), _) => {
                let closed = open.pop()?;
                let Some(parent) = open.last_mut() else { return Some(closed) };
                parent.children.push(closed);
            }
            (Event::Text(text), Some(element)) => element.text += &text,
            (Event::CData(text), Some(element)) => element.text += &text,
            (Event::GeneralRef(name), Some(element)) => match name.resolve_char_ref().ok()? {
                Some(character) => element.text.push(character),
                None => element.text += resolve_xml_entity(&name)?,
            },
            (Event::Eof, _) => return None,
            _ => {}
        }
        if open.len() > MAX_DEPTH {
            return None;
        }
    }
}
