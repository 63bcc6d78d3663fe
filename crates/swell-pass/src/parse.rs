//! Reads LLVM's pipeline strings, such as `function(sroa,loop(licm)),globaldce`.
//!
//! A pass outside its scope gets the scopes that it needs, and shares them with its neighbours.

use crate::{Invocation, Node, Params, Pass, Pipeline, Run, Stage, Step, Wrapper};

const MAX_DEPTH: usize = 64;
const LOOP_FORMS: [&str; 2] = ["loop-simplify", "lcssa"];

/// The names that a pipeline string may use.
pub struct Registry<'a> {
    pub passes: &'static [(&'static str, &'static [Pass])],
    pub wrappers: &'static [Wrapper],
    /// Looks up a name with its parameters among the predefined pipelines.
    pub tables: &'a dyn Fn(&str, &str) -> Option<Table>,
    /// Parameters that the command line adds to each invocation of a pass.
    pub extra_params: &'a [(String, String)],
}

/// A predefined pipeline.
pub struct Table {
    pub text: String,
    /// Whether the code would be wrong without its passes.
    pub required: bool,
}

impl Registry<'_> {
    pub fn all(&self) -> impl Iterator<Item = &'static Pass> + use<> {
        self.passes.iter().flat_map(|(_, passes)| passes.iter())
    }

    pub fn find(&self, name: &str) -> Option<&'static Pass> {
        self.passes.iter().find_map(|(_, passes)| passes.iter().find(|pass| pass.name == name))
    }

    pub fn parse(&self, text: &str) -> Result<Pipeline, String> {
        let mut parser = Parser { registry: self, slots: Vec::new() };
        let mut items = parser.items(text, None, 0)?;
        // As in LLVM, a leading pass on components takes the function passes after it into its walk.
        let is_local =
            |item: &Item| matches!(item, Item::Pass(pass) if !matches!(pass.pass.run, Run::Module(_)));
        if matches!(items.first(), Some(Item::Pass(first)) if matches!(first.pass.run, Run::Scc(_)))
            && items.iter().all(is_local)
        {
            items = vec![Item::Scope(Scope::Cgscc, items)];
        }
        let mut steps = Vec::new();
        parser.steps(items, &mut steps)?;
        Ok(Pipeline { steps })
    }
}

enum Item {
    Pass(Invocation),
    Scope(Scope, Vec<Item>),
}

#[derive(Clone, Copy)]
enum Scope {
    Module,
    Wrapper(&'static Wrapper),
    Cgscc,
    Devirt(u32),
    Function,
    Loop,
    Region,
}

impl Scope {
    /// How deep the scope lies in which this one stands.
    fn parent_depth(self) -> usize {
        match self {
            Scope::Module | Scope::Wrapper(_) | Scope::Cgscc | Scope::Function => 0,
            Scope::Devirt(_) => 1,
            Scope::Loop | Scope::Region => 2,
        }
    }
}

impl Item {
    /// The scope that the item must stand in: 0 for a module, then component, function and loop.
    fn depth(&self) -> usize {
        match self {
            Item::Scope(scope, _) => scope.parent_depth(),
            Item::Pass(invocation) => match invocation.pass.run {
                Run::Module(_) => 0,
                Run::Scc(_) => 1,
                Run::Function(_) => 2,
                Run::Loop(_) => 3,
            },
        }
    }
}

struct Parser<'a> {
    registry: &'a Registry<'a>,
    slots: Vec<(&'static str, Params)>,
}

impl Parser<'_> {
    /// `table` says, within a predefined pipeline, whether its passes are required.
    fn items(&mut self, text: &str, table: Option<bool>, depth: usize) -> Result<Vec<Item>, String> {
        if depth > MAX_DEPTH {
            return Err(format!("the pipeline nests deeper than {MAX_DEPTH} scopes"));
        }
        let mut items = Vec::new();
        for element in split(text)? {
            let (head, inner) = match element.strip_suffix(')').and_then(|open| open.split_once('(')) {
                Some((head, inner)) => (head.trim_end(), Some(inner)),
                None => (element, None),
            };
            let (name, params) =
                head.strip_suffix('>').and_then(|open| open.split_once('<')).unwrap_or((head, ""));
            if let Some(inner) = inner {
                items.push(Item::Scope(self.scope(name, params)?, self.items(inner, table, depth + 1)?));
            } else if let Some(pass) = self.registry.find(head) {
                items.push(Item::Pass(self.invoke(pass, "", table)));
            } else if let Some(pass) = self.registry.find(name) {
                items.push(Item::Pass(self.invoke(pass, params, table)));
            } else if let Some(Table { text, required }) = (self.registry.tables)(name, params) {
                items.extend(self.items(&text, Some(required), depth + 1)?);
            } else {
                return Err(self.unknown(head));
            }
        }
        Ok(items)
    }

    fn scope(&self, name: &str, params: &str) -> Result<Scope, String> {
        Ok(match name {
            "module" => Scope::Module,
            "cgscc" => Scope::Cgscc,
            "function" => Scope::Function,
            "loop" | "loop-mssa" => Scope::Loop,
            "region" => Scope::Region,
            "devirt" => {
                Scope::Devirt(params.parse().map_err(|_| "`devirt` needs a count, as in `devirt<4>`")?)
            }
            _ => match self.registry.wrappers.iter().find(|wrapper| wrapper.name == name) {
                Some(wrapper) => Scope::Wrapper(wrapper),
                None => return Err(format!("`{name}` cannot hold other passes")),
            },
        })
    }

    fn invoke(&mut self, pass: &'static Pass, params: &str, table: Option<bool>) -> Invocation {
        let extra = self.registry.extra_params.iter().filter(|(name, _)| name == pass.name);
        let all = [params].into_iter().chain(extra.map(|(_, params)| params.as_str()));
        let key = (pass.name, Params(all.filter(|params| !params.is_empty()).collect::<Vec<_>>().join(";")));
        let slot = self.slots.iter().position(|other| *other == key).unwrap_or_else(|| {
            self.slots.push(key.clone());
            self.slots.len() - 1
        });
        let inspects = ["print", "require", "verify"].iter().any(|prefix| pass.name.starts_with(prefix));
        Invocation { pass, params: key.1, slot, required: inspects || table == Some(true) }
    }

    fn unknown(&self, name: &str) -> String {
        let names = self.registry.all().map(|pass| pass.name).chain(["default<O3>", "lto<O3>"]);
        let nearest = names.min_by_key(|known| strsim::damerau_levenshtein(name, known)).unwrap_or_default();
        format!("unknown pass `{name}`; the nearest name is `{nearest}`")
    }

    fn steps(&mut self, items: Vec<Item>, steps: &mut Vec<Step>) -> Result<(), String> {
        let scope_for = |item: &Item| [None, Some(Scope::Cgscc), Some(Scope::Function)][item.depth().min(2)];
        for item in gather(items, scope_for) {
            match item {
                Item::Pass(invocation) => steps.push(Step::Module(invocation)),
                Item::Scope(Scope::Module, items) => self.steps(items, steps)?,
                Item::Scope(Scope::Wrapper(wrapper), items) => {
                    let mut inner = Vec::new();
                    self.steps(items, &mut inner)?;
                    steps.push(Step::Wrapper(wrapper, inner.len()));
                    steps.extend(inner);
                }
                Item::Scope(scope, items) => {
                    let bottom_up = matches!(scope, Scope::Cgscc);
                    let nodes = self.nodes(items, if bottom_up { 1 } else { 2 })?;
                    steps.extend((!nodes.is_empty()).then_some(Step::Stage(Stage { bottom_up, nodes })));
                }
            }
        }
        Ok(())
    }

    fn nodes(&mut self, items: Vec<Item>, depth: usize) -> Result<Vec<Node>, String> {
        let inner = if depth == 1 { Scope::Function } else { Scope::Loop };
        let mut nodes = Vec::new();
        for item in gather(items, |item| (item.depth() > depth).then_some(inner)) {
            match (item, depth) {
                (item @ Item::Pass(_), _) if item.depth() == depth => {
                    let Item::Pass(invocation) = item else { unreachable!() };
                    nodes.push(Node::Pass(invocation));
                }
                (Item::Scope(Scope::Cgscc, items), 1)
                | (Item::Scope(Scope::Function, items), 2)
                | (Item::Scope(Scope::Loop, items), 3) => nodes.extend(self.nodes(items, depth)?),
                (Item::Scope(Scope::Devirt(limit), items), 1) => {
                    nodes.push(Node::Devirt(limit, self.nodes(items, 1)?))
                }
                (Item::Scope(Scope::Function, items), 1) => {
                    nodes.push(Node::Functions(self.nodes(items, 2)?))
                }
                (Item::Scope(Scope::Region, items), 2) => nodes.push(Node::Regions(self.nodes(items, 2)?)),
                (Item::Scope(Scope::Loop, items), 2) => {
                    let required = items.iter().any(|item| matches!(item, Item::Pass(pass) if pass.required));
                    let forms = LOOP_FORMS.iter().filter_map(|name| self.registry.find(name));
                    let forms = forms.map(|pass| self.invoke(pass, "", Some(required))).collect();
                    nodes.push(Node::Loops(forms, self.nodes(items, 3)?));
                }
                (item, _) => {
                    let scope = ["module", "cgscc", "function", "loop"][depth];
                    return Err(match item {
                        Item::Pass(Invocation { pass, .. }) => {
                            format!(
                                "`{}` is a {} pass and cannot run in `{scope}(...)`",
                                pass.name,
                                pass.run.scope()
                            )
                        }
                        Item::Scope(..) => format!("`{scope}(...)` cannot hold a wider scope"),
                    });
                }
            }
        }
        Ok(nodes)
    }
}

/// Puts each run of items that need the same scope into one.
fn gather(items: Vec<Item>, scope_for: impl Fn(&Item) -> Option<Scope>) -> Vec<Item> {
    let mut gathered = Vec::new();
    let mut open = None;
    for item in items {
        let scope = scope_for(&item);
        let kind = scope.as_ref().map(std::mem::discriminant);
        match (scope, gathered.last_mut()) {
            (Some(_), Some(Item::Scope(_, run))) if open == kind => run.push(item),
            (Some(scope), _) => gathered.push(Item::Scope(scope, vec![item])),
            (None, _) => gathered.push(item),
        }
        open = kind;
    }
    gathered
}

/// Splits at the commas outside brackets.
fn split(text: &str) -> Result<Vec<&str>, String> {
    let (mut parts, mut start, mut depth, mut balanced) = (Vec::new(), 0, 0_isize, true);
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'<' => depth += 1,
            b')' | b'>' => (depth, balanced) = (depth - 1, balanced && depth > 0),
            b',' if depth == 0 => parts.push(text[std::mem::replace(&mut start, index + 1)..index].trim()),
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    parts.retain(|part| !part.is_empty());
    if balanced && depth == 0 { Ok(parts) } else { Err(format!("the brackets of `{text}` do not match")) }
}
