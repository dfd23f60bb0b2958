//! A serde deserializer that notes a value of the wrong type and goes on with an empty one.
//!
//! What is not generic is kept out of line, or it would be repeated for every type that is read.

use serde::de::{
    DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

use super::notes::{Failure, Notes};

type Outcome<T> = Result<T, Failure>;

pub struct Lenient<'a> {
    value: &'a Value,
    path: String,
    notes: &'a Notes,
}

impl<'a> Lenient<'a> {
    pub fn new(value: &'a Value, path: String, notes: &'a Notes) -> Self {
        Self { value, path, notes }
    }

    fn expect<T>(&self, expected: &str, found: Option<T>) -> Option<T> {
        if found.is_none() {
            self.notes.wrong_type(&self.path, expected, self.value);
        }
        found
    }

    /// Takes `20.0` for 20, as YAML tools may write either.
    #[inline(never)]
    fn integer(&self, least: i64, most: i64) -> i64 {
        let whole = self.value.as_f64().filter(|number| *number == (*number as i64) as f64);
        let number = self.value.as_i64().or(whole.map(|number| number as i64));
        let Some(number) = self.expect("a whole number", number) else { return 0 };
        if (least..=most).contains(&number) {
            return number;
        }
        self.notes.wrong_type(&self.path, &format!("from {least} to {most}"), self.value);
        0
    }

    fn child(&self, name: &'a str, value: &'a Value, suffix: &str) -> (&'a str, Self) {
        (name, Self::new(value, format!("{}{suffix}", self.path), self.notes))
    }

    #[inline(never)]
    fn items(&self) -> Children<'a> {
        let items = self.expect("a list", self.value.as_array()).into_iter().flatten();
        let child = |(index, item)| self.child("", item, &format!("[{index}]"));
        Children::new(items.enumerate().map(child).collect())
    }

    #[inline(never)]
    fn entries(&self) -> Children<'a> {
        let entries = self.expect("an object", self.value.as_object()).into_iter().flatten();
        let child = |(key, value): (&'a String, _)| self.child(key, value, &format!("[{key}]"));
        Children::new(entries.map(child).collect())
    }

    #[inline(never)]
    fn fields(&self, known: &'static [&'static str]) -> Children<'a> {
        let object = self.expect("an object", self.value.as_object());
        let is_set = |name: &str| object.and_then(|o| o.get(name)).is_some_and(|v| !v.is_null());
        let is_set_in_any_case = |name: &str| {
            object
                .into_iter()
                .flatten()
                .any(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null())
        };
        let mut fields: Vec<(&str, Self)> = Vec::new();
        for (key, value) in object.into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let exact = known.iter().find(|name| *name == key);
            let name = exact.or_else(|| known.iter().find(|name| name.eq_ignore_ascii_case(key)));
            let path = format!("{}.{key}", self.path);
            match name.copied() {
                None => self.notes.unknown_field(&path, key, known, &is_set_in_any_case),
                Some(name)
                    if exact.is_none()
                        && (is_set(name) || fields.iter().any(|(taken, _)| *taken == name)) =>
                {
                    self.notes.repeated_field(&path, name);
                }
                Some(name) => fields.push(self.child(name, value, &format!(".{name}"))),
            }
        }
        Children::new(fields)
    }

    fn feed<S: DeserializeSeed<'a>>(self, seed: S) -> Outcome<S::Value> {
        let path = self.path.clone();
        seed.deserialize(self).map_err(|failure| failure.at(&path))
    }
}

macro_rules! integers {
    ($($method:ident $kind:ty),*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
            let most = i64::try_from(<$kind>::MAX).unwrap_or(i64::MAX);
            visitor.visit_i64(self.integer(<$kind>::MIN as i64, most))
        }
    )*};
}

impl<'a> Deserializer<'a> for Lenient<'a> {
    type Error = Failure;

    integers!(deserialize_i8 i8, deserialize_i16 i16, deserialize_i32 i32, deserialize_i64 i64);
    integers!(deserialize_u8 u8, deserialize_u16 u16, deserialize_u32 u32, deserialize_u64 u64);

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        self.value.deserialize_any(visitor).map_err(Failure::custom)
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_bool(self.expect("true or false", self.value.as_bool()).unwrap_or_default())
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_borrowed_str(self.expect("a string", self.value.as_str()).unwrap_or_default())
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Outcome<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_seq(self.items())
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_map(self.entries())
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        visitor.visit_map(self.fields(fields))
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        self.value.deserialize_enum(name, variants, visitor).map_err(Failure::custom)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        i128 u128 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

/// The members of a list, a map or a struct.
struct Children<'a> {
    rest: std::vec::IntoIter<(&'a str, Lenient<'a>)>,
    current: Option<Lenient<'a>>,
}

impl<'a> Children<'a> {
    fn new(children: Vec<(&'a str, Lenient<'a>)>) -> Self {
        Self { rest: children.into_iter(), current: None }
    }
}

impl<'a> SeqAccess<'a> for Children<'a> {
    type Error = Failure;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Outcome<Option<S::Value>> {
        self.rest.next().map(|(_, item)| item.feed(seed)).transpose()
    }
}

impl<'a> MapAccess<'a> for Children<'a> {
    type Error = Failure;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Outcome<Option<S::Value>> {
        let Some((name, value)) = self.rest.next() else { return Ok(None) };
        self.current = Some(value);
        seed.deserialize(name.into_deserializer()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Outcome<S::Value> {
        self.current.take().ok_or_else(|| Failure::custom("a value without a key"))?.feed(seed)
    }
}
