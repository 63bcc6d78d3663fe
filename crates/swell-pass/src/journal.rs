//! What the module passes between two stages learned of each body, and what they did to it.
//!
//! A module pass sees of a body its outline and the answers to its jobs. So if an edited body has the old
//! outline and gives the old answers, the passes would do just what they did before, and doing this
//! function's jobs again takes the place of running them on the whole module. A pass is free to look at a
//! body directly, but the revision counts that, and such a function is not replayed.

use std::any::Any;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use swell_ir::{Body, Function, Hashed, Header, Module, Name, Origins, Revision, SourceMap, Version};

use crate::stage::{Sealer, carry_source};

#[derive(Default)]
pub struct Journal {
    pages: FxHashMap<Name, Page>,
    /// Edited headers by the keys of their edits: those of this run, and those of the last.
    headers: [FxHashMap<u128, Hashed<Header>>; 2],
}

/// One function's part.
struct Page {
    /// Its first body and each that a job made of it, with the looks that it had had then.
    revisions: Vec<(Revision, u32)>,
    /// Of the last of them.
    source: Option<Arc<SourceMap>>,
    done: Vec<Done>,
    /// The jobs of the last run, which need not be done again.
    earlier: Vec<Done>,
    /// Whether nothing happened to the body but `done`.
    is_complete: bool,
}

struct Done {
    job: Job,
    body: Revision,
    answer: Answer,
}

/// Work on one body.
pub(crate) struct Job {
    /// Covers its code and all that it was given, but not the body.
    pub key: u128,
    pub work: Work,
}

pub(crate) enum Work {
    /// With the way to hash its answer.
    Summary(Box<dyn Fn(&Body) -> Answer + Send + Sync>, fn(&Answer) -> u128),
    /// Its answer is a [`Rewritten`].
    Rewrite(Box<dyn Fn(&mut Body) + Send + Sync>),
}

pub(crate) type Answer = Arc<dyn Any + Send + Sync>;

/// `None` if the edit changed nothing.
type Rewritten = Option<(Revision, Origins)>;

impl Job {
    pub fn run(&self, input: &Revision, sealer: Sealer) -> Answer {
        match &self.work {
            Work::Summary(summarize, _) => summarize(input.peek()),
            Work::Rewrite(edit) => {
                let mut body = input.peek().to_edit();
                edit(&mut body);
                Arc::<Rewritten>::new((body.version() != Version::default()).then(|| sealer(&body)))
            }
        }
    }
}

/// The new body that an answer holds, if it is that of a rewrite which changed something.
pub(crate) fn rewritten(answer: &Answer) -> Option<&(Revision, Origins)> {
    answer.downcast_ref::<Rewritten>()?.as_ref()
}

impl Journal {
    /// Starts a run of the passes on `module`.
    pub(crate) fn open(&mut self, module: &Module) {
        let mut earlier = std::mem::take(&mut self.pages);
        self.pages.reserve(module.functions.len());
        for (name, function) in &module.functions {
            let Some(body) = &function.body else { continue };
            let page = Page {
                revisions: vec![(body.clone(), body.looks())],
                source: function.source.clone(),
                done: Vec::new(),
                earlier: earlier.remove(name).map(|page| page.done).unwrap_or_default(),
                is_complete: true,
            };
            self.pages.insert(name.clone(), page);
        }
        self.headers = [FxHashMap::default(), std::mem::take(&mut self.headers[0])];
    }

    /// Ends the run, which left `module`.
    pub(crate) fn close(&mut self, module: &Module) {
        for (name, function) in &module.functions {
            let Some(body) = &function.body else { continue };
            if !self.pages.get_mut(name).is_some_and(|page| page.expect(function)) {
                // It may have been taken from another function.
                body.note_look();
            }
        }
        for page in self.pages.values_mut() {
            page.is_complete &= page.revisions.iter().all(|(body, looks)| body.looks() == *looks);
            page.earlier = Vec::new();
        }
        self.headers[1] = FxHashMap::default();
    }

    /// The answer to a job, if this run or the last has it.
    pub(crate) fn recall(&self, function: &Function, job: &Job) -> Option<Answer> {
        let (page, body) = (self.pages.get(function.header.name())?, function.body.as_ref()?);
        let mut known = page.earlier.iter().chain(&page.done);
        known.find(|done| done.job.key == job.key && done.body.is_same(body)).map(|done| done.answer.clone())
    }

    /// Notes a job on `function`. `after` is what a rewrite made of it.
    pub(crate) fn note(&mut self, function: &Function, job: Job, answer: &Answer, after: Option<&Function>) {
        let body = function.body.as_ref().expect("jobs are for definitions");
        let Some(page) = self.pages.get_mut(function.header.name()) else { return body.note_look() };
        if !page.expect(function) {
            body.note_look();
        }
        page.done.push(Done { job, body: body.clone(), answer: answer.clone() });
        if let Some(((body, origins), after)) = rewritten(answer).zip(after) {
            page.revisions.push((body.clone(), body.looks()));
            page.source = after.source.clone();
            // Its source map draws on those of other functions then.
            page.is_complete &= origins.inlined.is_empty();
        }
    }

    pub(crate) fn header(&mut self, key: u128, edit: impl FnOnce() -> Hashed<Header>) -> Hashed<Header> {
        let [now, earlier] = &mut self.headers;
        now.entry(key).or_insert_with(|| earlier.remove(&key).unwrap_or_else(edit)).clone()
    }

    /// The body and the source map that the passes would give `edited`, which differs only in those from the
    /// function that they ran on. `None` if they must run again to tell.
    pub fn replay(&mut self, edited: &Function) -> Option<(Revision, Option<Arc<SourceMap>>)> {
        let page = self.pages.get_mut(edited.header.name())?;
        let (mut body, mut source) = (edited.body.clone()?, edited.source.clone());
        // It is out of step with the passes from here until the replay has succeeded.
        if !std::mem::take(&mut page.is_complete) || !body.has_outline_of(&page.revisions[0].0) {
            return None;
        }
        page.revisions = vec![(body.clone(), 0)];
        for done in &mut page.done {
            let answer =
                if done.body.is_same(&body) { done.answer.clone() } else { done.job.run(&body, Body::seal) };
            let old_body = std::mem::replace(&mut done.body, body.clone());
            let old_answer = std::mem::replace(&mut done.answer, answer.clone());
            if let Some((new, origins)) = rewritten(&answer) {
                source = carry_source(source.as_deref(), origins, &|_| None);
                body = origins.inlined.is_empty().then(|| new.clone())?;
            }
            let is_as_before = match done.job.work {
                Work::Summary(_, hash) => hash(&answer) == hash(&old_answer),
                Work::Rewrite(_) => body.has_outline_of(rewritten(&old_answer).map_or(&old_body, |it| &it.0)),
            };
            is_as_before.then_some(())?;
        }
        (page.source, page.is_complete) = (source.clone(), true);
        Some((body, source))
    }
}

impl Page {
    /// Whether a function is as the jobs have left it.
    fn expect(&mut self, function: &Function) -> bool {
        let (last, _) = self.revisions.last().expect("a page starts with a body");
        let is_last = function.body.as_ref().is_some_and(|body| body.is_same(last));
        self.is_complete &=
            is_last && function.source.as_ref().map(Arc::as_ptr) == self.source.as_ref().map(Arc::as_ptr);
        is_last
    }
}
