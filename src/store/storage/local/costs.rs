//! Costs that must not grow with history, as counts of reads and bytes.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;

use crate::log::disk::{Access, Disk, DiskFile, Folder};
use crate::{
    Begin, Check, Cut, Describe, Durability, FlushOutcome, FlushPhase, List, Options, Order, Prune,
    Reader, Revision, Select, Sequence, Session, SessionKey, Store,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Cost {
    reads: u64,
    bytes_read: u64,
    writes: u64,
    bytes_written: u64,
}

type Meter = Arc<Mutex<Cost>>;

struct Metered<T>(T, Meter);

impl Disk for Metered<Folder> {
    fn path(&self) -> &Path {
        self.0.path()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.0.list()
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(Metered(self.0.open(name, access)?, self.1.clone())))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.0.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.0.remove(name)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync()
    }
}

impl DiskFile for Metered<Arc<dyn DiskFile>> {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, mut cost) = (self.0.read(offset, buffer)?, self.1.lock());
        (cost.reads, cost.bytes_read) = (cost.reads + 1, cost.bytes_read + count as u64);
        Ok(count)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut cost = self.1.lock();
        (cost.writes, cost.bytes_written) =
            (cost.writes + 1, cost.bytes_written + bytes.len() as u64);
        self.0.write(offset, bytes)
    }

    fn length(&self) -> io::Result<u64> {
        self.0.length()
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.0.truncate(length)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync()
    }
}

struct Bench {
    folder: TempDir,
    meter: Meter,
}

impl Bench {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), meter: Meter::default() }
    }

    /// With no cache, which would hide what a job has to read, and no thread for the index, whose
    /// timing would change the counts.
    fn options(&self) -> Options {
        let mut options = Options::default().durability(Durability::Unsynced).cache_bytes(0);
        (options.tuning.disk, options.tuning.has_threads) = (Some(self.metered("log")), false);
        options
    }

    fn metered(&self, part: &str) -> Arc<dyn Disk> {
        Arc::new(Metered(Folder(self.folder.path().join(part)), self.meter.clone()))
    }

    /// A store of short sessions, which are named by their numbers, in segments of 64 KiB.
    /// Its index is metered too.
    fn of_sessions(sessions: usize) -> (Self, Options) {
        let (bench, messages) = (Self::new(), vec![user(&noise(256)); 8]);
        let mut options = bench.options();
        options.tuning.index_disk = Some(bench.metered("index"));
        options.tuning.segment_bytes = 64 << 10;
        let store = Store::open_with(&bench.folder, options.clone()).unwrap();
        (0..sessions)
            .for_each(|n| drop(store.session(n.to_string()).unwrap().append(&messages).unwrap()));
        (bench, options)
    }

    fn files(&self, part: &str) -> usize {
        self.metered(part).list().unwrap().len()
    }

    fn open(&self) -> Store {
        Store::open_with(&self.folder, self.options()).unwrap()
    }

    fn cost<T>(&self, work: impl FnOnce() -> T) -> Cost {
        *self.meter.lock() = Cost::default();
        let _result = work();
        *self.meter.lock()
    }
}

fn user(text: &str) -> String {
    json!({"role": "user", "content": text}).to_string()
}

/// Hex that compresses to no less than half.
fn noise(bytes: usize) -> String {
    (0..bytes / 64).map(|block| blake3::hash(&block.to_le_bytes()).to_string()).collect()
}

fn keep_last(session: &Session, messages: u64) {
    session
        .cut(&Cut::new("Earlier.", Revision(session.row().unwrap().revision.0 + 1 - messages)))
        .unwrap();
}

#[test]
fn among_ten_thousand_sessions_an_append_costs_the_same_and_listing_reads_no_content() {
    let [one, many] = [1, 10_000].map(|sessions| {
        let bench = Bench::new();
        let store = bench.open();
        (0..sessions).for_each(|n| {
            drop(store.session(n.to_string()).unwrap().append(&[user("Hello")]).unwrap())
        });
        store.close().unwrap();
        let store = bench.open();
        assert_eq!(
            bench.cost(|| assert_eq!(store.reader().sessions().unwrap().len(), sessions)),
            Cost::default()
        );
        bench.cost(|| store.session("0").unwrap().append(&[user("Again")]).unwrap())
    });
    assert_eq!([one.reads, many.reads, one.writes, many.writes], [0, 0, 1, 1]);
    // Larger sequence numbers take a byte more.
    assert!(many.bytes_written <= one.bytes_written + 2, "{one:?} {many:?}");
}

#[test]
fn an_image_kept_through_a_hundred_compactions_is_stored_once() {
    let bench = Bench::new();
    let session = bench.open().session("s").unwrap();
    session.append(&vec![user("Earlier"); 100]).unwrap();
    let image = json!({"role": "user", "content": [{"type": "image", "data": noise(1 << 20), "mimeType": "image/png"}]});
    assert!(bench.cost(|| session.append(&[image.to_string()]).unwrap()).bytes_written > 500_000);
    let cut = |keep_from| drop(session.cut(&Cut::new("Summary.", Revision(keep_from))).unwrap());
    assert!(bench.cost(|| (2..=101).for_each(cut)).bytes_written < 30_000);
    assert_eq!(session.context().unwrap()[1].message(), image.to_string());
}

#[test]
fn resuming_checking_and_paging_follow_the_context_and_not_the_history() {
    let [short, long] = [2, 40].map(|cycles| {
        let bench = Bench::new();
        let store = bench.open();
        let session = store.session("s").unwrap();
        for _ in 0..cycles {
            session.append(&vec![user(&noise(1024)); 200]).unwrap();
            keep_last(&session, 100);
        }
        store.close().unwrap();
        let resume = bench
            .cost(|| assert_eq!(bench.open().session("s").unwrap().context().unwrap().len(), 101));
        let session = bench.open().session("s").unwrap();
        assert_eq!(bench.cost(|| session.check(&Check::new(32_768)).unwrap()), Cost::default());
        (
            resume,
            bench.cost(|| {
                session.transcript_with(&Select::default().limit(10).before(Revision(50))).unwrap()
            }),
        )
    });
    // The long history has further segments, and a header of each is read.
    assert!(
        long.0.reads <= short.0.reads + 2 && long.1.reads <= short.1.reads + 1,
        "{short:?} {long:?}"
    );
    assert!(long.0.bytes_read <= short.0.bytes_read * 101 / 100, "{short:?} {long:?}");
}

/// Requires each job to read about as much in the long history as in the short one.
fn assert_alike<const N: usize>(jobs: [&str; N], [short, long]: [[Cost; N]; 2]) {
    for (job, (short, long)) in jobs.iter().zip(short.iter().zip(long)) {
        assert!(short.reads > 0, "{job} was not measured");
        let is_alike =
            long.reads <= short.reads * 5 / 4 && long.bytes_read <= short.bytes_read * 5 / 4;
        assert!(is_alike, "{job}: {short:?} {long:?}");
    }
}

#[test]
fn small_jobs_cost_what_they_return_and_not_what_the_session_holds() {
    let costs = [1024, 16_384].map(|messages| {
        let bench = Bench::new();
        let store = bench.open();
        let session = store.session("s").unwrap();
        let stretch = vec![user("Hello"); messages];
        for _ in 0..2 {
            session.append(&stretch).unwrap();
            let how = Begin::new(FlushPhase::Preflight).force(true);
            let flush = session.begin_flush(&Check::new(1 << 20), &how).unwrap().flush;
            session.end_flush(flush, FlushOutcome::Completed, None).unwrap();
            keep_last(&session, 10);
        }
        let last = session.append(&stretch).unwrap().revision.0;
        store.close().unwrap();

        let store = bench.open();
        let (session, middle) = (store.session("s").unwrap(), last - 500);
        let page = |events: crate::Events| assert_eq!(events.take(10).flatten().count(), 10);
        [
            bench.cost(|| assert_eq!(session.flushes().unwrap().len(), 2)),
            bench.cost(|| assert_eq!(session.compactions().unwrap().len(), 2)),
            bench.cost(|| page(session.events(Revision(middle)))),
            bench.cost(|| page(store.reader().events(Sequence(middle)))),
            bench.cost(|| session.at(Revision(middle)).row().unwrap()),
        ]
    });
    assert_alike(["flushes", "compactions", "events", "all events", "an old row"], costs);
}

#[test]
fn a_pop_costs_the_same_in_a_context_of_any_size_whatever_came_before_it() {
    let costs = [512, 4096].map(|turns| {
        let bench = Bench::new();
        let session = bench.open().session("s").unwrap();
        let reply = json!({"role": "assistant", "content": "Hi"}).to_string();
        session.append(&vec![[user("Hello"), reply]; turns].concat()).unwrap();
        let pops = || bench.cost(|| [(); 4].map(|()| session.pop().unwrap().entry.unwrap()));
        let plain = pops();
        session.erase(&[Revision(1)], "asked").unwrap();
        let erased = pops();
        session.reset(Some(Revision(3))).unwrap();
        let reset = pops();
        session.cut(&Cut::new("Earlier.", Revision(7))).unwrap();
        [plain, erased, reset, pops()]
    });
    assert_alike(["pops", "after an erase", "after a reset", "after a compaction"], costs);
}

#[test]
fn pops_do_not_pay_for_the_pops_before_them() {
    let costs = [100, 2000].map(|rounds| {
        let bench = Bench::new();
        let store = bench.open();
        let session = store.session("s").unwrap();
        session.append(&[user("First"), user("Second")]).unwrap();
        let regenerate = |session: &Session| {
            session.append(&[user("Draft")]).unwrap();
            assert_eq!(session.pop().unwrap().entry.unwrap().text(), "Draft");
        };
        (0..rounds).for_each(|_| regenerate(&session));
        // Or only one log would end in zero fill, which a read of its last event takes in.
        store.close().unwrap();

        let session = bench.open().session("s").unwrap();
        let round = |_| {
            regenerate(&session);
            assert_eq!(session.transcript().unwrap().len(), 2);
        };
        [bench.cost(|| (0..64).for_each(round))]
    });
    assert_alike(["a pop and a transcript"], costs);
}

#[test]
fn an_idle_follower_reads_nothing_beside_the_writer_and_little_in_another_process() {
    let costs = [1, 20].map(|segments| {
        let (bench, _) = Bench::of_sessions(40 * segments);
        let store = bench.open();
        assert!(bench.files("log") >= segments);
        let idle = |reader: Reader| {
            let mut events = reader.events(Sequence(1));
            assert!(events.wait(Duration::ZERO).unwrap() && events.by_ref().count() > segments);
            bench.cost(|| (0..100).for_each(|_| assert!(!events.wait(Duration::ZERO).unwrap())))
        };
        assert_eq!(idle(store.reader()), Cost::default());
        [idle(Reader::open_with(&bench.folder, bench.options()).unwrap())]
    });
    assert_alike(["looking for new events"], costs);
}

#[test]
fn a_reader_and_an_erase_cost_about_the_same_in_a_store_ten_times_as_large() {
    let [small, large] = [300, 3000].map(|sessions| {
        let (bench, options) = Bench::of_sessions(sessions);
        assert!(bench.files("index") <= 4 && bench.files("log") > sessions / 40);
        let store = Store::open_with(&bench.folder, options.clone()).unwrap();
        store.session("new").unwrap().append(&[user("Not yet published")]).unwrap();
        let read = || {
            let reader = Reader::open_with(&bench.folder, options.clone()).unwrap();
            let context = |key| reader.session(key).unwrap().context().unwrap().len();
            assert_eq!([context("7"), context("new")], [8, 1]);
        };
        let erase = || store.session("7").unwrap().erase(&[Revision(2)], "asked").unwrap();
        [bench.cost(read), bench.cost(erase), bench.cost(read)]
    });
    for (small, large) in small.iter().zip(large) {
        let bytes = |it: &Cost| it.bytes_read + it.bytes_written;
        assert!(
            large.reads <= 2 * small.reads && bytes(&large) <= 2 * bytes(small),
            "{small:?} {large:?}"
        );
    }
}

#[test]
fn a_page_of_an_owner_and_its_usage_cost_little_more_among_twenty_times_the_sessions() {
    let [few, many] = [1000, 20_000].map(|sessions| {
        let (bench, options) = Bench::of_sessions(0);
        let store = Store::open_with(&bench.folder, options.clone()).unwrap();
        for number in 0..sessions {
            let owner = format!("user {}", number % (sessions / 50));
            let about = Describe::default().owner(owner).title(noise(64));
            store.session(number.to_string()).unwrap().describe(&about).unwrap();
        }
        // A prune leaves one table, so that the two stores have as many.
        store.prune(&Prune::default().owner("user 0")).unwrap();
        store.close().unwrap();

        let reader = || Reader::open_with(&bench.folder, options.clone()).unwrap();
        let newest = List::default().owner("user 7").order(Order::Recent).limit(20);
        let second = newest.clone().after(reader().list(&newest).unwrap().next.unwrap());
        let page = |reader: Reader, list| {
            bench.cost(|| assert_eq!(reader.list(list).unwrap().sessions.len(), 20))
        };
        let usage = |reader: Reader| bench.cost(|| reader.usage("user 7").unwrap());
        [page(reader(), &newest), page(reader(), &second), usage(reader())]
    });
    // The table is a level deeper, and these readers have none of its blocks in memory.
    for (few, many) in few.iter().zip(many) {
        let is_close = many.reads <= 2 * few.reads && many.bytes_read <= 2 * few.bytes_read;
        assert!(few.reads > 0 && is_close, "{few:?} {many:?}");
    }
}

#[test]
fn an_erase_reads_the_compactions_after_its_message_and_not_the_messages() {
    let costs = [1000, 10_000].map(|messages| {
        let bench = Bench::new();
        let mut options = bench.options();
        options.tuning.segment_bytes = 16 << 10;
        let session = Store::open_with(&bench.folder, options).unwrap().session("s").unwrap();
        (0..messages / 100).for_each(|_| drop(session.append(&vec![user("Hello"); 100]).unwrap()));
        keep_last(&session, 10);
        [bench.cost(|| session.erase(&[Revision(1)], "asked").unwrap())]
    });
    assert_alike(["an erase"], costs);
}

#[test]
fn removals_leave_no_pile_of_segments_or_tables() {
    let (bench, options) = Bench::of_sessions(300);
    let store = Store::open_with(&bench.folder, options).unwrap();
    let before = bench.files("log");
    for round in 0..40 {
        let session = store.session("new").unwrap();
        session.erase(&[session.append(&[user("A secret")]).unwrap().revision], "asked").unwrap();
        assert!(bench.files("log") <= before + 2 && bench.files("index") <= 4, "round {round}");
    }
    let old = (1..300).map(|n| SessionKey::new(&n.to_string()).unwrap());
    store.prune(&Prune::default().sessions(old.collect())).unwrap();
    assert!(before > 10 && bench.files("log") <= 3 && bench.files("index") == 1);
    assert_eq!(store.session("0").unwrap().context().unwrap().len(), 8);
}

#[test]
fn what_was_appended_or_read_is_read_again_without_the_log_and_within_the_bound() {
    let (bench, bound) = (Bench::new(), 1 << 20);
    let open = || Store::open_with(&bench.folder, bench.options().cache_bytes(bound)).unwrap();
    let reads = |store: &Store| {
        let session = store.session("s").unwrap();
        bench.cost(|| (session.transcript().unwrap(), session.context().unwrap())).reads
    };
    let (store, messages) = (open(), vec![user(&noise(1024)); 20]);
    store.session("s").unwrap().append(&messages[..1]).unwrap();
    assert_eq!(reads(&store), 1);
    store.session("s").unwrap().append(&messages[1..]).unwrap();
    assert_eq!(reads(&store), 0);
    store.close().unwrap();
    let store = open();
    assert_eq!([reads(&store), reads(&store)], [20, 0]);

    let used = || store.local().with(|log| Ok(log.cache.used_bytes())).unwrap();
    assert!(used() > 20 * 1024);
    store.session("s").unwrap().erase(&[Revision(1)], "asked").unwrap();
    assert!(used() < 4096, "an erase frees what the cache had of its session");
    for number in 0..200 {
        let session = store.session(number.to_string()).unwrap();
        session.append(&messages).and_then(|_| session.context()).unwrap();
        assert!(used() <= bound as u64);
    }
    assert!(used() > bound as u64 / 2);
}
