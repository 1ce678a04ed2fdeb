//! What the XML formats share. No entity is expanded, so no other file or address is opened.

use std::{borrow::Cow, ops::Range};

use encoding_rs::{Encoding, UTF_8};
use roxmltree::{Document, Node, ParsingOptions};
use winnow::{
    Parser,
    ascii::{Caseless, multispace0},
    combinator::{delimited, preceded},
    error::EmptyError,
    token::{one_of, take_till, take_until},
};

use super::{
    MAX_NESTING,
    fault::{Fault, Parsed, collect, excerpt, fault, push, too_deep},
    scanner::{NUMBER, Word, entry},
};
use crate::runtime::Headroom;

/// Bounds the parser's tree, which takes far more memory than the text of short tags.
const MAX_XML_NODES: u32 = 1 << 26;
pub(super) const DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8"?>"#;

/// Takes the XML declaration off the front. JavaBayes writes it in capitals, which XML forbids.
fn declaration<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], EmptyError> {
    let open = (multispace0, Caseless("<?xml"));
    delimited(open, take_until(0.., "?>"), "?>").parse_next(bytes)
}

pub(super) fn declaration_length(text: &str) -> usize {
    let mut rest = text.as_bytes();
    declaration(&mut rest).map_or(0, |_| text.len() - rest.len())
}

fn declared_label(mut bytes: &[u8]) -> Result<&[u8], EmptyError> {
    let equals = (multispace0, "=", multispace0, one_of(b"\"'"));
    let key = (take_until(0.., "encoding"), "encoding", equals);
    preceded(key, take_till(0.., b"\"'")).parse_next(&mut declaration(&mut bytes)?)
}

pub(super) fn declared_encoding(bytes: &[u8]) -> Parsed<&'static Encoding> {
    let Ok(label) = declared_label(bytes) else {
        return Ok(UTF_8);
    };
    let shown = excerpt(&String::from_utf8_lossy(label));
    let unknown = || fault(0, format!("the encoding {shown} is not known"));
    let encoding = Encoding::for_label_no_replacement(label).ok_or_else(unknown)?;
    // A declaration that reads as ASCII is not in UTF-16, whatever it says.
    Ok(encoding.output_encoding())
}

/// Parses `text`, and calls `read` with its root, which must have one of the tags `roots`.
pub(super) fn with_root<T>(
    text: &str,
    roots: &[&str],
    read: impl FnOnce(Element) -> Parsed<T>,
) -> Parsed<T> {
    if let Some(at) = text.find("<!ENTITY") {
        return Err(fault(at, "entity declarations are not supported"));
    }
    let start = declaration_length(text);
    let options = ParsingOptions {
        allow_dtd: true,
        nodes_limit: MAX_XML_NODES,
        ..ParsingOptions::default()
    };
    // The parser makes up to two nodes for each tag, and copies text that has escapes or CRs.
    let marks = text.bytes().filter(|byte| matches!(byte, b'<' | b'='));
    Headroom::default().take_names(marks.count().min(MAX_XML_NODES as usize), text.len())?;
    let document = Document::parse_with_options(&text[start..], options).map_err(|error| {
        if error == roxmltree::Error::NodesLimitReached {
            return format!("the file passes the limit of {MAX_XML_NODES} XML nodes").into();
        }
        let (message, place) = (error.to_string(), format!(" at {}", error.pos()));
        let lines = text[start..].split_inclusive('\n').map(str::len);
        // Errors that carry no position are all met at the end of the text.
        let at = match message.contains(&place) {
            true => start + lines.take(error.pos().row as usize - 1).sum::<usize>(),
            false => text.len(),
        };
        let cause = message.replace(&place, "");
        fault(at, format!("this is not well-formed XML: {cause}"))
    })?;
    let mut open = Vec::new();
    for node in document.descendants().filter(Node::is_element) {
        while open.pop_if(|last| Some(*last) != node.parent()).is_some() {}
        open.push(node);
        if open.len() > MAX_NESTING {
            return Err(too_deep(start + node.range().start));
        }
    }
    let node = document.root_element();
    match (Element { node, start }) {
        element if roots.iter().any(|root| element.is(root)) => read(element),
        element => Err(element.unexpected(&format!("<{}>", roots.join("> or <")))),
    }
}

/// Tags and attributes match in any case and any namespace.
#[derive(Clone, Copy)]
pub(super) struct Element<'a> {
    node: Node<'a, 'a>,
    /// Where the parsed part starts in the file's text.
    start: usize,
}

impl<'a> Element<'a> {
    pub fn at(self) -> usize {
        self.start + self.node.range().start
    }

    pub fn range(self) -> Range<usize> {
        self.at()..self.start + self.node.range().end
    }

    fn raw(self) -> &'a str {
        &self.node.document().input_text()[self.node.range()]
    }

    /// Where its content is, if that is only text and comments, with no escapes.
    pub fn plain_content(self) -> Option<Range<usize>> {
        let (tag, content) = self.raw()[..self.raw().rfind("</")?].split_once('>')?;
        let mut marks = content.match_indices(['<', '&']);
        let is_plain = marks.all(|(at, _)| content[at..].starts_with("<!--"));
        let start = self.at() + tag.len() + 1;
        (is_plain && !tag.contains(['"', '\''])).then_some(start..start + content.len())
    }

    /// Where [`Self::tag`] is, in the opening and in any closing tag.
    pub fn tag_ranges(self) -> impl Iterator<Item = Range<usize>> {
        let (raw, at, length) = (self.raw(), self.at(), self.tag().len());
        let end_of_name = move |start: usize| {
            let ends = |c: char| c.is_ascii_whitespace() || "/>".contains(c);
            Some(at + start + raw[start..].find(ends)?)
        };
        let starts = [Some(1), raw.rfind("</").map(|close| close + 2)];
        let ends = starts.into_iter().flatten().filter_map(end_of_name);
        ends.map(move |end| end - length..end)
    }

    pub fn tag(self) -> &'a str {
        self.node.tag_name().name()
    }

    pub fn is(self, tag: &str) -> bool {
        self.tag().eq_ignore_ascii_case(tag)
    }

    pub fn fault(self, cause: String) -> Fault {
        fault(self.at(), cause)
    }

    pub fn unexpected(self, expected: &str) -> Fault {
        self.fault(format!("expected {expected}, but found <{}>", self.tag()))
    }

    pub fn children(self) -> impl DoubleEndedIterator<Item = Self> {
        let elements = self.node.children().filter(Node::is_element);
        elements.map(move |node| Self { node, ..self })
    }

    pub fn all(self, tag: &str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.is(tag))
    }

    pub fn optional(self, tag: &str) -> Parsed<Option<Self>> {
        match self.all(tag).nth(1) {
            Some(second) => Err(second.fault(format!("<{}> has a second <{tag}>", self.tag()))),
            None => Ok(self.all(tag).next()),
        }
    }

    pub fn only(self, tag: &str) -> Parsed<Self> {
        self.optional(tag)?
            .ok_or_else(|| self.fault(format!("<{}> has no <{tag}>", self.tag())))
    }

    fn value_of(self, name: &str) -> Option<&'a str> {
        let mut attributes = self.node.attributes();
        Some(
            attributes
                .find(|a| a.name().eq_ignore_ascii_case(name))?
                .value(),
        )
    }

    pub fn attribute(self, name: &str) -> Option<Word<'a>> {
        Some(Word::new(self.value_of(name)?, self.at()))
    }

    /// An attribute that must be there, without the space around it.
    pub fn required(self, name: &str) -> Parsed<&'a str> {
        self.value_of(name)
            .map(str::trim_ascii)
            .filter(|value| !value.is_empty())
            .ok_or_else(|| self.fault(format!("<{}> has no '{name}'", self.tag())))
    }

    /// The value of this element, where `value` gives that of any element from its children's.
    pub fn fold<T>(self, mut value: impl FnMut(Self, Vec<T>) -> Parsed<T>) -> Parsed<T> {
        let mut around = Vec::new();
        let (mut element, mut rest, mut parts) = (self, self.children(), Vec::new());
        loop {
            if let Some(child) = rest.next() {
                around.push((element, rest, parts));
                (element, rest, parts) = (child, child.children(), Vec::new());
                continue;
            }
            let own = value(element, parts)?;
            let Some(parent) = around.pop() else {
                return Ok(own);
            };
            (element, rest, parts) = parent;
            push(&mut parts, own)?;
        }
    }

    /// Comments split an element's text into pieces.
    fn pieces(self) -> impl Iterator<Item = &'a str> {
        let pieces = self.node.children().filter(Node::is_text);
        pieces.filter_map(|node| node.text())
    }

    pub fn descendants(self) -> impl Iterator<Item = Self> {
        let elements = self.node.descendants().filter(Node::is_element);
        elements.map(move |node| Self { node, ..self })
    }

    pub fn exact_text(self) -> Word<'a> {
        let mut pieces = self.pieces();
        let mut text = Cow::Borrowed(pieces.next().unwrap_or_default());
        pieces.for_each(|piece| text.to_mut().push_str(piece));
        Word::new(text, self.at())
    }

    /// The text without the space around it.
    pub fn text(self) -> Word<'a> {
        Word::new(self.exact_text().text.trim_ascii().to_owned(), self.at())
    }

    pub fn words(self) -> impl Iterator<Item = Word<'a>> {
        let (at, pieces) = (self.at(), self.pieces());
        (pieces.flat_map(str::split_ascii_whitespace)).map(move |word| Word::new(word, at))
    }

    pub fn numbers(self) -> Parsed<Vec<f64>> {
        let number = |word: Word| {
            entry(word.text.trim_end_matches(',')).ok_or_else(|| word.unexpected(NUMBER))
        };
        collect(self.words().map(number))
    }
}

/// Safe in text and in a double-quoted attribute.
pub(super) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
