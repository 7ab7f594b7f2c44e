//! [`StreamFilter`] around an async stream.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;

use super::StreamFilter;

/// How many chunks in a row may be held before other tasks get a turn.
const HELD_CHUNKS_PER_POLL: usize = 1024;

/// The visible text of a stream of chunks. It never yields an empty string, so typing activity
/// may start with its first item.
///
/// ```
/// use futures_core::Stream;
/// use turnstore::silence::VisibleStream;
/// # use std::{pin::Pin, task::{Context, Poll, Waker}};
/// # struct Chunks(std::vec::IntoIter<&'static str>);
/// # impl Stream for Chunks {
/// #     type Item = &'static str;
/// #     fn poll_next(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<&'static str>> {
/// #         Poll::Ready(self.0.next())
/// #     }
/// # }
/// # let stream_of = |chunks: Vec<_>| Chunks(chunks.into_iter());
/// # let mut task = Context::from_waker(Waker::noop());
///
/// let mut reply = VisibleStream::new(stream_of(vec!["NO_RE", "PLY\nDone", "."]));
/// let mut next = || Pin::new(&mut reply).poll_next(&mut task);
/// assert_eq!(next(), Poll::Ready(Some("Done".to_owned())));
/// assert_eq!(next(), Poll::Ready(Some(".".to_owned())));
/// assert_eq!(next(), Poll::Ready(None));
/// ```
#[derive(Debug)]
#[must_use = "streams do nothing unless polled"]
pub struct VisibleStream<S>(Filtering<S>);

impl<S: Stream<Item: AsRef<str>>> VisibleStream<S> {
    /// Filters the chunks of one reply.
    pub fn new(chunks: S) -> Self {
        Self(Filtering::new(chunks))
    }
}

impl<S: Stream<Item: AsRef<str>>> Stream for VisibleStream<S> {
    type Item = String;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<String>> {
        let next = ready!(self.0.poll(task, Ok::<_, std::convert::Infallible>));
        Poll::Ready(next.map(|Ok(text)| text))
    }
}

/// [`VisibleStream`] for chunks that can fail. An error is passed on at once and releases
/// nothing: held text stays held until the stream goes on or ends.
///
/// ```
/// use futures_core::Stream;
/// use turnstore::silence::TryVisibleStream;
///
/// fn for_the_user(
///     from_model: impl Stream<Item = std::io::Result<String>>,
/// ) -> impl Stream<Item = std::io::Result<String>> {
///     TryVisibleStream::new(from_model)
/// }
/// ```
#[derive(Debug)]
#[must_use = "streams do nothing unless polled"]
pub struct TryVisibleStream<S>(Filtering<S>);

impl<S: Stream<Item = Result<T, E>>, T: AsRef<str>, E> TryVisibleStream<S> {
    /// Filters the chunks of one reply.
    pub fn new(chunks: S) -> Self {
        Self(Filtering::new(chunks))
    }
}

impl<S: Stream<Item = Result<T, E>>, T: AsRef<str>, E> Stream for TryVisibleStream<S> {
    type Item = Result<String, E>;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll(task, |item| item)
    }
}

#[derive(Debug)]
struct Filtering<S> {
    /// Boxed, so that any stream will do, pinned or not. `None` once it has ended.
    chunks: Option<Pin<Box<S>>>,
    filter: StreamFilter,
}

impl<S: Stream> Filtering<S> {
    fn new(chunks: S) -> Self {
        Self { chunks: Some(Box::pin(chunks)), filter: StreamFilter::default() }
    }

    fn poll<T: AsRef<str>, E>(
        &mut self,
        task: &mut Context<'_>,
        chunk_of: impl Fn(S::Item) -> Result<T, E>,
    ) -> Poll<Option<Result<String, E>>> {
        for _ in 0..HELD_CHUNKS_PER_POLL {
            let Some(chunks) = &mut self.chunks else { return Poll::Ready(None) };
            let released = match ready!(chunks.as_mut().poll_next(task)).map(&chunk_of) {
                Some(Ok(chunk)) => self.filter.push(chunk.as_ref()),
                Some(Err(error)) => return Poll::Ready(Some(Err(error))),
                None => {
                    self.chunks = None;
                    self.filter.finish()
                }
            };
            if !released.is_empty() {
                return Poll::Ready(Some(Ok(released)));
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    }
}
