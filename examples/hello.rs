//! One turn of a runtime on tokio. The README shows this program.

use turnstore::{AsyncStore, Check, Entry, housekeeping::Housekeeper};

async fn call_model(_context: &[Entry]) -> String {
    r#"{"role":"assistant","content":"Hello!"}"#.into()
}

#[tokio::main]
async fn main() -> turnstore::Result<()> {
    let (housekeeper, window) = (Housekeeper::default(), Check::new(32_768));
    let store = AsyncStore::open("chats").await?;
    let chat = store.session("chat-1")?;
    chat.append([r#"{"role":"user","content":"Hi"}"#]).await?;
    let prepared = housekeeper.before_model_call(&chat, &window).await?;
    chat.append([call_model(&prepared.context).await]).await?;
    housekeeper.after_reply(&chat, &window).await?;
    println!("{}", chat.transcript().await?[1].text());
    Ok(())
}
