//! The handle through which passes ask for analyses, and the salsa queries behind it.
//!
//! Queries are keyed on tracked structs that the running stage makes: the shape of the control flow
//! graph, or what an analysis reads of the body. A key is made anew only when the body's version
//! says that it may have changed, so nothing is ever invalidated.

use std::any::{Any, TypeId};
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use salsa::Database;
use swell_ir::{Body, Cfg, Header, Version};

use crate::{DataFlow, DomTree, Loops, PostDomTree, Uniformity};

/// Serves one body through all its edits.
pub struct Analyses<'db> {
    db: Option<&'db dyn Database>,
    trace: Option<Trace<'db>>,
    shape: RefCell<Option<(Option<Stamp>, Rc<Shape<'db>>)>>,
    results: RefCell<Vec<(TypeId, Stamp, Erased)>>,
}

/// Hears the name of each analysis that runs rather than being remembered.
pub type Trace<'db> = &'db dyn Fn(&'static str);

type Erased = Arc<dyn Any + Send + Sync>;

/// A count of edits, with a size that tells most other bodies apart.
type Stamp = (u64, usize);

/// An analysis of a body's instructions. To add one, implement this and give [`Analyses`] a method
/// that calls [`Analyses::of_body`].
pub trait Analysis: Send + Sync + 'static {
    /// As `-debug-pass-manager` prints it.
    const NAME: &'static str;
    /// All that it reads besides the control flow graph: an extract of the body.
    type Input: PartialEq + Send + Sync + 'static;

    fn compute(input: &Self::Input, shape: &Shape) -> Self;
}

impl<'db> Analyses<'db> {
    /// For use inside a query, which comes to own the keys.
    pub fn new(db: &'db dyn Database) -> Self {
        Analyses { db: Some(db), ..Self::detached() }
    }

    /// For use outside any query. Results are remembered only until the body changes.
    pub fn detached() -> Self {
        Analyses { db: None, trace: None, shape: RefCell::default(), results: RefCell::default() }
    }

    pub fn with_trace(self, trace: Option<Trace<'db>>) -> Self {
        Analyses { trace, ..self }
    }

    /// A handle for another body, such as this one after sealing.
    pub fn for_another_body(&self) -> Self {
        Analyses { db: self.db, trace: self.trace, ..Self::detached() }
    }

    pub fn dominators(&self, body: &Body) -> Arc<DomTree> {
        self.shape(body).dominators()
    }

    pub fn post_dominators(&self, body: &Body) -> Arc<PostDomTree> {
        self.shape(body).post_dominators()
    }

    pub fn loops(&self, body: &Body) -> Arc<Loops> {
        self.shape(body).loops()
    }

    pub fn cycles(&self, body: &Body) -> Arc<Loops> {
        self.shape(body).cycles()
    }

    pub fn uniformity(&self, body: &Body, header: &Header) -> Arc<Uniformity> {
        self.of_body(body, || DataFlow::of(body, header))
    }

    pub fn shape(&self, body: &Body) -> Rc<Shape<'db>> {
        let stamp = Some((body.version().cfg_edits, body.block_limit()));
        if let Some((known, shape)) = &*self.shape.borrow()
            && *known == stamp
        {
            return shape.clone();
        }
        self.remember(stamp, Cfg::of(body), body.block_count() > 1)
    }

    /// The analyses of a bare graph, such as that of machine IR. An equal graph keeps its results.
    pub fn shape_of(&self, cfg: Cfg) -> Rc<Shape<'db>> {
        let branches = cfg.block_limit() > 1;
        self.remember(None, cfg, branches)
    }

    /// Runs an analysis of the instructions, unless the body is as it was last time.
    pub fn of_body<A: Analysis>(&self, body: &Body, input: impl FnOnce() -> A::Input) -> Arc<A> {
        self.until_edited(body, |shape| shape.run::<A>(input()))
    }

    fn until_edited<A: Any + Send + Sync>(
        &self,
        body: &Body,
        compute: impl FnOnce(&Shape) -> Arc<A>,
    ) -> Arc<A> {
        let Version { edits, .. } = body.version();
        let (id, stamp) = (TypeId::of::<A>(), (edits, body.inst_limit()));
        self.results.borrow_mut().retain(|result| result.1 == stamp);
        if let Some((.., known)) = self.results.borrow().iter().find(|result| result.0 == id) {
            return known.clone().downcast().expect("results are filed by their type");
        }
        let result = compute(&self.shape(body));
        self.results.borrow_mut().push((id, stamp, result.clone()));
        result
    }

    fn remember(&self, stamp: Option<Stamp>, cfg: Cfg, branches: bool) -> Rc<Shape<'db>> {
        let unchanged = self.shape.take().map(|known| known.1).filter(|shape| *shape.cfg == cfg);
        let shape = unchanged.unwrap_or_else(|| {
            let cfg = Arc::new(cfg);
            // A query would cost more than any analysis of one block.
            let key = self.db.filter(|_| branches).map(|db| (db, ShapeKey::new(db, cfg.clone())));
            Rc::new(Shape { cfg, key, trace: self.trace, known: Known::default() })
        });
        self.shape.replace(Some((stamp, shape.clone())));
        shape
    }
}

/// A control flow graph with the analyses that read nothing else.
pub struct Shape<'db> {
    cfg: Arc<Cfg>,
    key: Option<(&'db dyn Database, ShapeKey<'db>)>,
    trace: Option<Trace<'db>>,
    known: Known,
}

#[salsa::tracked]
struct ShapeKey<'db> {
    #[tracked]
    cfg: Arc<Cfg>,
}

thread_local! {
    /// The analyses that ran on this thread since a traced request began.
    static RAN: RefCell<Option<Vec<&'static str>>> = const { RefCell::new(None) };
}

fn note_run(name: &'static str) {
    RAN.with_borrow_mut(|ran| ran.iter_mut().for_each(|ran| ran.push(name)));
}

impl<'db> Shape<'db> {
    fn of_key(db: &'db dyn Database, key: ShapeKey<'db>) -> Self {
        Shape { cfg: key.cfg(db).clone(), key: Some((db, key)), trace: None, known: Known::default() }
    }

    pub fn cfg(&self) -> &Cfg {
        &self.cfg
    }

    /// Runs an analysis of instructions that have this shape.
    pub fn run<A: Analysis>(&self, input: A::Input) -> Arc<A> {
        let job = Job::<A>(input);
        let result = self.traced(|| match self.key {
            Some((db, shape)) => run_job(db, JobKey::new(db, shape, AnyJob(Box::new(job)))).clone(),
            None => job.run(self),
        });
        result.downcast().expect("a job gives its own analysis")
    }

    fn traced<T>(&self, request: impl FnOnce() -> T) -> T {
        let Some(trace) = self.trace else { return request() };
        let outer = RAN.replace(Some(Vec::new()));
        let result = request();
        RAN.replace(outer).into_iter().flatten().for_each(trace);
        result
    }
}

macro_rules! shape_analyses {
    ($($name:ident: $result:ty = $title:literal, |$shape:ident| $compute:expr;)*) => {
        #[derive(Default)]
        struct Known { $($name: OnceCell<Arc<$result>>),* }

        mod compute {
            use super::*;
            $(pub fn $name($shape: &Shape) -> Arc<$result> {
                let result = $compute;
                note_run($title);
                Arc::new(result)
            })*
        }

        $(#[salsa::tracked]
        fn $name<'db>(db: &'db dyn Database, key: ShapeKey<'db>) -> Arc<$result> {
            compute::$name(&Shape::of_key(db, key))
        })*

        impl Shape<'_> {
            $(pub fn $name(&self) -> Arc<$result> {
                let request = || match self.key {
                    Some((db, key)) => $name(db, key).clone(),
                    None => compute::$name(self),
                };
                self.known.$name.get_or_init(|| self.traced(request)).clone()
            })*
        }
    };
}

shape_analyses! {
    dominators: DomTree = "DominatorTreeAnalysis", |shape| DomTree::new(shape.cfg());
    post_dominators: PostDomTree = "PostDominatorTreeAnalysis", |shape| PostDomTree::new(shape.cfg());
    loops: Loops = "LoopAnalysis", |shape| Loops::natural(shape.cfg(), &shape.dominators());
    cycles: Loops = "CycleAnalysis", |shape| Loops::cycles(shape.cfg());
}

/// An analysis with its input. Salsa has no generic queries, so one query runs them all.
struct Job<A: Analysis>(A::Input);

trait Runnable: Any + Send + Sync {
    fn run(&self, shape: &Shape) -> Erased;
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<A: Analysis> Runnable for Job<A> {
    fn run(&self, shape: &Shape) -> Erased {
        let result = A::compute(&self.0, shape);
        note_run(A::NAME);
        Arc::new(result)
    }

    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref::<Self>().is_some_and(|other| self.0 == other.0)
    }
}

struct AnyJob(Box<dyn Runnable>);

impl PartialEq for AnyJob {
    fn eq(&self, other: &Self) -> bool {
        self.0.equals(&*other.0)
    }
}

#[salsa::tracked]
struct JobKey<'db> {
    #[returns(copy)]
    shape: ShapeKey<'db>,
    #[tracked]
    job: AnyJob,
}

#[salsa::tracked(no_eq)]
fn run_job<'db>(db: &'db dyn Database, key: JobKey<'db>) -> Erased {
    key.job(db).0.run(&Shape::of_key(db, key.shape(db)))
}
