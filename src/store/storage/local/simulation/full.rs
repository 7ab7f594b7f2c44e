//! Removals and reopenings on a disk that is full, or that fails under them.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use super::disk::{Fault, Simulated};
use super::random::Random;
use super::request::user;
use super::scenarios::open;
use crate::audit::verify_disk;
use crate::log::disk::Disk;
use crate::log::segment::Header;
use crate::{
    Begin, Check, ErrorCode, FlushId, FlushPhase, Options, Prune, Reader, Revision, Session,
    SessionKey, Store,
};

const SESSIONS: [&str; 4] = ["gone", "a", "b", "c"];

/// One segment in which the sessions take turns, on a disk with room for a third as much again.
struct Crowded {
    disk: Simulated,
    options: Options,
    store: Store,
    /// The messages of each session.
    texts: [Vec<String>; 4],
}

impl Crowded {
    fn new(seed: u64) -> Self {
        let (disk, mut random) = (Simulated::new(seed), Random::new(seed));
        let mut options = disk.options();
        options.tuning.segment_bytes = 1 << 20;
        let (store, mut texts) = (open(&disk, &options).0, <[Vec<String>; 4]>::default());
        for turn in 0..12 {
            let words = [random.word(), random.word()];
            let messages = words.each_ref().map(|word| user(word));
            store.session(SESSIONS[turn % 4]).unwrap().append(&messages).unwrap();
            texts[turn % 4].extend(words);
        }
        store.close().unwrap();
        let used = disk.state().used();
        disk.state().capacity = used + used / 3;
        Self { store: open(&disk, &options).0, disk, options, texts }
    }

    fn prune(&self) -> crate::Result<()> {
        let which = Prune::default().sessions(vec![SessionKey::new("gone").unwrap()]);
        self.store.prune(&which.key("k")).map(drop)
    }

    /// Returns the flush and its memory file.
    fn begin_flush(&self, session: &Session) -> (FlushId, PathBuf) {
        let how = Begin::new(FlushPhase::Preflight).force(true);
        let begun = session.begin_flush(&Check::new(32_768), &how).unwrap();
        (begun.flush, self.store.local().folder.join("workspace").join(begun.path.unwrap()))
    }

    fn assert_kept(&self, reader: &Reader) {
        for (session, texts) in SESSIONS.iter().zip(&self.texts).skip(1) {
            let transcript = reader.session(session).unwrap().transcript().unwrap();
            assert_eq!(Vec::from_iter(transcript.iter().map(|it| it.text())), *texts);
        }
    }

    fn assert_verifies(&self) {
        let disk: Arc<dyn Disk> = Arc::new(self.disk.clone());
        assert_eq!(verify_disk(&disk).problems, []);
    }

    fn assert_pruned(&self) {
        self.assert_kept(&self.store.reader());
        assert_eq!(self.store.reader().sessions().unwrap().len(), 3);
        assert!(!self.texts[0].iter().any(|text| self.disk.state().holds(text)));
        self.assert_verifies();
    }
}

#[test]
fn a_prune_needs_far_less_room_than_the_segment_that_it_rewrites() {
    let it = Crowded::new(0);
    let reader = Reader::open_with(it.disk.path(), it.options.clone()).unwrap();
    it.assert_kept(&reader);
    let before = it.disk.state().used();
    it.prune().unwrap();
    it.assert_pruned();
    it.store.close().unwrap();
    assert!(it.disk.list().unwrap().len() > 2 && it.disk.state().used() < before);
    // Its places were in the part of the segment that has been cut off.
    it.assert_kept(&reader);
}

#[test]
fn a_reader_whose_last_segment_is_cut_short_sees_the_erasure_at_its_next_refresh() {
    let it = Crowded::new(0);
    let reader = Reader::open_with(it.disk.path(), it.options.clone()).unwrap();
    let is_erased = || {
        reader.refresh().unwrap();
        reader.session("c").unwrap().context().unwrap()[5].is_erased()
    };
    assert!(!is_erased());
    let first = || Header::read(&it.disk, crate::Sequence(1)).unwrap().0;
    let before = first();
    it.store.session("c").unwrap().erase(&[Revision(6)], "asked").unwrap();
    assert!(first() == before && is_erased());
}

#[test]
fn a_crash_at_any_step_of_a_prune_in_pieces_loses_nothing() {
    for fault in [Fault::Kill, Fault::PowerLoss, Fault::Error] {
        let finishes = |step: &usize| {
            let mut it = Crowded::new(*step as u64);
            it.disk.state().arm(*step, fault);
            let is_done = it.prune().is_ok() && it.disk.state().struck.is_none();
            it.store.local().abandon();
            it.store.close().unwrap();
            if fault != Fault::Kill {
                it.disk.state().lose_power();
            }
            it.disk.state().restart();
            it.assert_kept(&Reader::open_with(it.disk.path(), it.options.clone()).unwrap());
            it.assert_verifies();
            it.store = open(&it.disk, &it.options).0;
            it.prune().unwrap();
            it.assert_pruned();
            is_done
        };
        assert!((0..).find(finishes).unwrap() > 50);
    }
}

#[test]
fn after_an_error_at_any_step_of_a_removal_the_store_goes_on_with_the_same_handles() {
    let mut without_reopening = 0;
    let finishes = |step: &usize| {
        let it = Crowded::new(*step as u64);
        it.disk.state().arm(*step, Fault::Error);
        let is_done = it.prune().is_ok() && it.disk.state().struck.is_none();
        it.disk.state().restart();
        it.disk.state().capacity = usize::MAX;
        without_reopening += usize::from(it.store.health().is_ok());
        it.store.reopen().unwrap();
        it.assert_kept(&it.store.reader());
        it.prune().unwrap();
        it.assert_pruned();
        it.store.session("new").unwrap().append(&[user("A")]).unwrap();
        is_done
    };
    let steps = (0..).find(finishes).unwrap();
    // The rest are the writes of the log itself: the intent, the seal and the record.
    assert!(without_reopening + 25 > steps && steps > 50, "{without_reopening} of {steps}");
}

#[test]
fn a_writer_opens_with_an_erasure_that_it_cannot_carry_out_and_keeps_the_content_hidden() {
    let mut it = Crowded::new(0);
    let (used, secret) = (it.disk.state().used(), it.texts[1][0].clone());
    // Room for the intent and a new segment, but for no piece of the old one.
    it.disk.state().capacity = used + 460;
    let refusal = it.store.session("a").unwrap().erase(&[Revision(1)], "asked").unwrap_err();
    assert!(refusal.is_disk_full() && refusal.to_string().contains("is hidden"), "{refusal}");
    for _ in ["the same writer", "the next"] {
        it.store.health().unwrap();
        let transcript = it.store.session("a").unwrap().transcript().unwrap();
        assert!(transcript[0].is_erased() && it.disk.state().holds(&secret));
        it.store.close().unwrap();
        it.store = open(&it.disk, &it.options).0;
    }
    it.store.close().unwrap();
    it.disk.state().capacity = usize::MAX;
    open(&it.disk, &it.options);
    assert!(!it.disk.state().holds(&secret));
}

#[test]
fn a_store_that_a_full_disk_has_stopped_says_so_prunes_and_goes_on_once_there_is_room() {
    let it = Crowded::new(0);
    let session = it.store.session("a").unwrap();
    let full = session.append(&vec![user("A"); 50]).unwrap_err();
    assert_eq!((full.code(), full.is_disk_full()), (ErrorCode::Io, true));
    let assert_stopped = || {
        for refusal in [it.store.health().err(), session.append(&[user("A")]).err()] {
            let refusal = refusal.unwrap();
            assert_eq!((refusal.code(), refusal.is_disk_full()), (ErrorCode::MustReopen, true));
        }
    };
    assert_stopped();
    it.prune().unwrap();
    it.assert_pruned();
    assert!(it.store.reopen().unwrap_err().is_disk_full());
    assert_stopped();

    it.disk.state().capacity = usize::MAX;
    it.store.reopen().unwrap();
    assert_eq!(session.append(&[user("A")]).unwrap().revision, Revision(7));
    it.store.close().unwrap();
    assert!(!it.store.reopen().unwrap_err().is_disk_full());
}

#[test]
fn a_commit_that_a_reopening_has_cut_off_is_never_acknowledged() {
    use crate::event::fact::StoreFact;
    use crate::store::storage::commit::Commit;
    use crate::store::storage::{Outcome, SessionSource, Storage};

    let disk = Simulated::new(0);
    let (store, session) = open(&disk, &disk.options());
    let queued = store.local().commit(None, Commit::of_store(StoreFact::Rewritten, None));
    let Ok(Outcome::Queued(_, mark)) = queued else { panic!("{queued:?}") };
    disk.state().arm(0, Fault::Error);
    assert!(!session.append(&[user("A")]).unwrap_err().is_disk_full());
    store.reopen().unwrap();
    session.append(&[user("B")]).unwrap();
    assert_eq!(store.local().durable(mark).unwrap_err().code(), ErrorCode::MustReopen);
}

#[test]
fn a_write_that_fails_in_the_publishers_hands_is_still_an_io_error_to_the_first_caller() {
    let disk = Simulated::new(0);
    let mut options = disk.options();
    options.tuning.saves_index = true;
    let (_store, session) = open(&disk, &options);
    session.append(&[user("A")]).unwrap();
    disk.state().arm(0, Fault::Error);
    let refusals = ["B", "C"].map(|text| session.append(&[user(text)]).unwrap_err().code());
    assert_eq!(refusals, [ErrorCode::Io, ErrorCode::MustReopen]);
}

#[test]
fn health_is_answered_while_a_rebuild_has_the_log_to_itself() {
    let it = Crowded::new(0);
    let (_rebuilding, store) = (it.store.local().log.write(), it.store.clone());
    let (answer, answered) = mpsc::channel();
    std::thread::spawn(move || answer.send(store.health().is_ok()));
    assert_eq!(answered.recv_timeout(Duration::from_secs(60)), Ok(true));
}

#[test]
fn a_prune_that_lets_the_store_go_on_also_saves_the_notes_that_were_waiting() {
    let it = Crowded::new(0);
    let session = it.store.session("a").unwrap();
    let (flush, file) = it.begin_flush(&session);
    fs::create_dir_all(&file).unwrap();
    session.remember(flush, "k", "Tea.").unwrap_err();
    fs::remove_dir(&file).unwrap();
    assert!(session.append(&vec![user("A"); 50]).unwrap_err().is_disk_full());
    it.disk.state().capacity = usize::MAX;
    it.prune().unwrap();
    assert_eq!(fs::read_to_string(file).unwrap(), "Tea.\n");
}

#[test]
fn a_prune_on_a_stopped_store_does_not_take_a_note_that_was_waiting_for_a_lock() {
    let it = Crowded::new(0);
    let session = it.store.session("gone").unwrap();
    let (flush, file) = it.begin_flush(&session);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let held = fs::File::create(&file).unwrap();
    held.lock().unwrap();
    for text in ["Tea.", "Cake."] {
        session.remember(flush, text, text).unwrap();
    }
    it.disk.state().capacity += 2_000;
    assert!(session.append(&vec![user("A"); 100]).unwrap_err().is_disk_full());
    assert_eq!(it.prune().unwrap_err().code(), ErrorCode::Locked);
    held.unlock().unwrap();
    it.prune().unwrap();
    it.assert_pruned();
    assert_eq!(fs::read_to_string(file).unwrap(), "Tea.\n\nCake.\n");
}

#[test]
fn a_log_that_cannot_get_a_new_file_keeps_the_content_hidden_and_takes_writes() {
    let mut it = Crowded::new(0);
    it.disk.state().refuses_new_files = true;
    let refusal = it.prune().unwrap_err();
    assert!(refusal.to_string().contains("is hidden"), "{refusal}");
    for _ in ["the same writer", "the next"] {
        it.store.session("a").unwrap().append(&[user("A")]).unwrap();
        it.texts[1].push("A".into());
        assert_eq!(it.store.reader().sessions().unwrap().len(), 3);
        it.store.close().unwrap();
        it.store = open(&it.disk, &it.options).0;
    }
    it.disk.state().refuses_new_files = false;
    it.disk.state().capacity = usize::MAX;
    it.prune().unwrap();
    it.assert_pruned();
}

#[test]
fn a_reopening_does_not_take_back_the_room_that_a_prune_has_made() {
    let mut it = Crowded::new(0);
    let (reserve, armed) = (it.disk.path().join("reserve"), Arc::new(Mutex::new(None::<Store>)));
    let (trap, (report, reported)) = (armed.clone(), mpsc::channel());
    // A prune looks at the clock between giving up the reserve and writing its intent.
    let clock = move || {
        if let Some(store) = trap.lock().take_if(|_| !reserve.exists()) {
            let (done, is_done) = mpsc::channel();
            let reopening = std::thread::spawn(move || done.send(store.reopen().is_ok()).is_ok());
            let _ = is_done.recv_timeout(Duration::from_millis(200));
            report.send((reserve.exists(), reopening)).unwrap();
        }
        chrono::Utc::now()
    };
    it.store.close().unwrap();
    it.store = open(&it.disk, &it.options.clone().clock(clock)).0;
    let full = it.store.session("a").unwrap().append(&vec![user("A"); 50]).unwrap_err();
    assert!(full.is_disk_full());
    *armed.lock() = Some(it.store.clone());
    it.prune().unwrap();
    let (was_taken_back, reopening) = reported.try_recv().unwrap();
    reopening.join().unwrap();
    assert!(!was_taken_back);
}
