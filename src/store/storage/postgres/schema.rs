//! Making the tables, and refusing those of a later version.

use super::connection::{Connection, only};
use crate::error::{Error, ErrorCode, Result};
use crate::projection::VERSION;

/// In order. A file never changes once it has been released.
const MIGRATIONS: [(&str, &str); 1] =
    [("0001_tables", include_str!("../../../../migrations/postgres/0001_tables.sql"))];

const OLDEST_SERVER: i32 = 15;

/// How many migrations the schema has had. `None` if it does not exist.
async fn applied(connection: &Connection) -> Result<Option<usize>> {
    let database = &connection.database;
    let sql = "select current_setting('server_version_num')::integer / 10000 as server,
        exists(select from pg_namespace where nspname = $1) as has_schema,
        array(select tablename::text from pg_tables where schemaname = $1) as tables";
    let found = connection.query(sql, &[&database.schema]).await?;
    let unsupported =
        |cause| Err(Error::new(ErrorCode::UnsupportedFormat, cause).at(&database.name));
    if let server @ ..OLDEST_SERVER = only(&found, "server")? {
        return unsupported(format!(
            "it is PostgreSQL {server}; turnstore needs {OLDEST_SERVER} or later"
        ));
    }
    let tables = only::<Vec<&str>>(&found, "tables")?;
    if tables.is_empty() {
        return Ok(only::<bool>(&found, "has_schema")?.then_some(0));
    }
    if !["migrations", "derived"].iter().all(|it| tables.contains(it)) {
        let cause =
            "its schema has tables that are not turnstore's; name another with ?schema=NAME";
        return Err(Error::new(ErrorCode::NoStore, cause).at(&database.name));
    }
    let sql = "select version, name from turnstore.migrations order by version desc limit 1";
    let last = connection.query(sql, &[]).await?;
    let (version, known) =
        (only::<i32>(&last, "version")?.unsigned_abs() as usize, MIGRATIONS.len());
    if version > known {
        return unsupported(format!(
            "its schema has version {version} ({}), and this turnstore knows up to version {known}; \
             upgrade turnstore",
            only::<&str>(&last, "name")?
        ));
    }
    Ok(Some(version))
}

/// Whether the tables need no migration. Without `may_create`, it fails if there are none.
pub(super) async fn is_current(connection: &Connection, may_create: bool) -> Result<bool> {
    match applied(connection).await?.unwrap_or(0) {
        0 if !may_create => {
            let cause = format!("there is no store in {}", connection.database.name);
            Err(Error::new(ErrorCode::NoStore, cause))
        }
        version => Ok(version == MIGRATIONS.len()),
    }
}

/// For a reader, which changes nothing.
pub(super) async fn must_be_current(connection: &Connection) -> Result<()> {
    if is_current(connection, false).await? {
        return Ok(());
    }
    let cause = "its schema is of an earlier version; open the store for writing to migrate it";
    Err(Error::new(ErrorCode::UnsupportedFormat, cause).at(&connection.database.name))
}

/// Applies what is missing, within the caller's transaction. Processes that start together take turns.
pub(super) async fn migrate(connection: &Connection) -> Result<()> {
    let schema = &connection.database.schema;
    let turn = "select pg_advisory_xact_lock(hashtext('turnstore'), hashtext($1))";
    connection.toil(turn, &[schema]).await?;
    let applied = applied(connection).await?;
    // A role that may not create schemas can be given an empty one.
    if applied.is_none() {
        connection.script(&format!("create schema \"{schema}\"")).await?;
    }
    let applied = applied.unwrap_or(0);
    if applied == 0 {
        let table = "create table turnstore.migrations (
            version integer primary key, name text not null, applied timestamptz default now())";
        connection.script(table).await?;
    }
    for (version, (name, sql)) in (1_i32..).zip(MIGRATIONS).skip(applied) {
        connection.script(sql).await.map_err(|cause| cause.at(format_args!("migration {name}")))?;
        let record = "insert into turnstore.migrations (version, name) values ($1, $2)";
        connection.query(record, &[&version, &name]).await?;
    }
    if applied == 0 {
        connection
            .query("insert into turnstore.derived values ($1)", &[&i64::from(VERSION)])
            .await?;
    }
    Ok(())
}

/// Whether all that is derived from the events must be derived again: after an upgrade, or after a
/// copy of the tables that has left their sequences behind.
pub(super) async fn is_outdated(connection: &Connection) -> Result<bool> {
    let sql = "select (select coalesce(max(version), 0) from turnstore.derived) as version,
        (select coalesce(max(sequence), 0) from turnstore.events)
            > (select last_value from turnstore.numbers) as is_behind";
    let found = connection.query(sql, &[]).await?;
    let version = only::<i64>(&found, "version")?;
    if version > VERSION.into() {
        return Err(other_version(version).at(&connection.database.name));
    }
    Ok(version < VERSION.into() || only(&found, "is_behind")?)
}

pub(super) fn other_version(version: i64) -> Error {
    let remedy =
        if version > VERSION.into() { "upgrade turnstore" } else { "run `turnstore rebuild`" };
    let cause = format!("its rows have version {version}, and this turnstore's have {VERSION}");
    Error::new(ErrorCode::UnsupportedFormat, format!("{cause}; {remedy}"))
}
