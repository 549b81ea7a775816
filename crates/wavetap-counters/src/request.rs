//! What a user asks for: names of counters, presets, and `NAME=EXPRESSION`.

use std::collections::HashSet;

use crate::token::{Token, is_bare_name, tokens};
use crate::{Catalogue, Counter, Definition, Error, Formula, Input, near_names};

/// A counter that was asked for.
#[derive(Clone, Debug)]
pub struct Metric {
    /// Its name in the catalogue.
    pub name: String,
    /// How to get it.
    pub formula: Formula,
}

impl Metric {
    /// What must be measured for all of `metrics`, each thing once.
    pub fn inputs_of(metrics: &[Self]) -> Vec<Input> {
        let (inputs, mut seen) =
            (metrics.iter().flat_map(|it| it.formula.inputs()), HashSet::new());
        inputs.filter(|input| seen.insert(&input.name)).cloned().collect()
    }
}

/// The items of a list with commas. A comma in brackets or quotes belongs to an expression.
pub fn split_request(list: &str) -> Vec<String> {
    let (mut depth, mut quote) = (0_usize, None);
    let is_separator = |sign: char| {
        match (quote, sign) {
            (Some(open), _) => quote = Some(open).filter(|&open| open != sign),
            (None, '`' | '"' | '\'') => quote = Some(sign),
            (None, '(' | '[') => depth += 1,
            (None, ')' | ']') => depth = depth.saturating_sub(1),
            (None, _) => return sign == ',' && depth == 0,
        }
        false
    };
    list.split(is_separator).map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()
}

/// The names in the expression of `counter`, with those of functions and dimensions among them.
fn mentions(counter: &Counter) -> Vec<String> {
    let Definition::Expression(text) = &counter.definition else { return Vec::new() };
    let name = |(_, token)| if let Token::Name(name) = token { Some(name.into()) } else { None };
    tokens(text).into_iter().flatten().filter_map(name).collect()
}

impl Catalogue {
    /// The metrics of `request`, each once, in order. Its definitions are added to the catalogue,
    /// and so is what `find` gives for a name that the catalogue lacks.
    pub fn resolve(
        &mut self,
        request: &[impl AsRef<str>],
        find: impl FnMut(&str) -> Option<Counter>,
    ) -> Result<Vec<Metric>, Error> {
        let expand = |item: &str| match (self.index(item), self.preset(item)) {
            (None, Some(members)) => members.to_vec(),
            _ => vec![item.to_owned()],
        };
        let items: Vec<_> = request.iter().flat_map(|item| expand(item.as_ref())).collect();
        let mut names: Vec<String> = Vec::new();
        for item in &items {
            let name = match item.split_once('=') {
                Some((name, expression)) => self.define(name.trim(), expression.trim())?,
                None => item.clone(),
            };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        self.complete(names.iter().map(String::as_str), find);
        let metric = |name: String| match self.formula(&name) {
            Ok(formula) => Ok(Metric { name, formula }),
            Err(Error::UnknownCounter { catalogue, name, .. }) => {
                let counters = self.counters().iter().map(|counter| counter.name.as_str());
                let near = near_names(&name, counters.chain(self.presets().map(|(name, _)| name)));
                Err(Error::UnknownCounter { catalogue, name, near })
            }
            Err(error) => Err(error),
        };
        names.into_iter().map(metric).collect()
    }

    fn define(&mut self, name: &str, expression: &str) -> Result<String, Error> {
        if !is_bare_name(name) {
            return Err(Error::Definitions(format!(
                "`{name}` cannot name a counter; write NAME=EXPRESSION, with letters, digits and _"
            )));
        }
        self.insert(Counter::derived(name, expression));
        Ok(name.to_owned())
    }

    /// Adds what `find` gives for each name that the catalogue lacks, among `names` and all that
    /// they are computed from.
    pub fn complete<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a str>,
        mut find: impl FnMut(&str) -> Option<Counter>,
    ) {
        walk(names, |name| {
            if self.index(name).is_none() {
                self.insert(find(name)?);
            }
            self.index(name).map(|index| mentions(&self.counters()[index]))
        });
    }

    /// The counters `names` and all that they are computed from, in the catalogue's order.
    pub fn closure<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<&Counter> {
        let mut found = Vec::new();
        walk(names, |name| {
            let index = self.index(name)?;
            found.push(index);
            Some(mentions(&self.counters()[index]))
        });
        found.sort_unstable();
        found.into_iter().map(|index| &self.counters()[index]).collect()
    }
}

/// Visits each name once, and then the names that the visit gives.
fn walk<'a>(
    names: impl IntoIterator<Item = &'a str>,
    mut visit: impl FnMut(&str) -> Option<Vec<String>>,
) {
    let mut waiting: Vec<String> = names.into_iter().map(Into::into).collect();
    let mut seen = HashSet::new();
    while let Some(name) = waiting.pop() {
        if seen.insert(name.clone()) {
            waiting.extend(visit(&name).into_iter().flatten());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Shape;

    fn catalogue() -> Catalogue {
        let mut catalogue = Catalogue::new("toy");
        catalogue.extend(["a", "b"].map(|name| Counter::hardware(name, "", 0, Shape::SCALAR)));
        catalogue.extend([Counter::derived("c", "a.sum / two"), Counter::constant("two", 2.0)]);
        catalogue.set_preset("memory", ["b", "half=b/two"]);
        catalogue
    }

    fn roll_up(name: &str) -> Option<Counter> {
        name.ends_with(".sum").then(|| Counter::hardware(name, "", 0, Shape::SCALAR))
    }

    #[test]
    fn commas_inside_an_expression_do_not_split() {
        let items = split_request("a, x=reduce(b,sum,[XCC,SE]),,y=`p,q`+1");
        assert_eq!(items, ["a", "x=reduce(b,sum,[XCC,SE])", "y=`p,q`+1"]);
    }

    #[test]
    fn presets_definitions_and_unlisted_names_resolve_once_each() {
        let mut catalogue = catalogue();
        let metrics = catalogue.resolve(&["x = y+c", "memory", "b", "y=b.sum"], roll_up).unwrap();
        let names: Vec<_> = metrics.iter().map(|metric| metric.name.as_str()).collect();
        assert_eq!(names, ["x", "b", "half", "y"]);
        let inputs: Vec<_> = metrics[0].formula.inputs().iter().map(|it| &it.name).collect();
        assert_eq!(inputs, ["b.sum", "a.sum"]);
        let needed: Vec<_> = catalogue.closure(["c"]).iter().map(|it| it.name.clone()).collect();
        assert_eq!(needed, ["c", "two", "a.sum"]);
    }

    #[test]
    fn mistakes_are_named() {
        let refusal = |item: &str| catalogue().resolve(&[item], |_| None).unwrap_err().to_string();
        assert_eq!(refusal("memroy"), "toy has no counter `memroy`; did you mean `memory`?");
        assert!(refusal("=a").contains("write NAME=EXPRESSION"));
        assert!(refusal("a=a+1").contains("a -> a"));
    }
}
