//! Load on `/v1/orderbook`: each connection asks again as soon as it has read its answer.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

const CONNECTIONS: usize = 16;
const LENGTH: Duration = Duration::from_secs(5);

/// Their lengths have no common factor, so requests go through every combination.
const CHOICES: [&[&str]; 6] = [
    &["", "side=buy"],
    &["sort=recent", "sort=rating", "sort=trades"],
    &["", "", "asset=BTC", "asset=XMR", "asset=BLURT"],
    &["", "", "", "", "fiat_currency=EUR", "fiat_currency=MXN", "fiat_currency=USD,EUR"],
    &["", "", "", "", "", "", "", "", "location_region=ERL", "location_region=a", "min_trades=1"],
    &["", "", "", "", "", "", "", "", "", "", "", "payment_methods=cash", "payment_methods=a,Wise"],
];

/// Requests a second, the 99th percentile, and the mean size of a page, once the book shows `block`.
pub(crate) fn measure(address: SocketAddr, block: u32) -> Result<String> {
    wait_for(address, block)?;
    let started = Instant::now();
    let clients: Vec<_> = (0..CONNECTIONS)
        .map(|client| thread::spawn(move || ask_until(address, client * 1_877, started + LENGTH)))
        .collect();
    let mut answers = Vec::new();
    for client in clients {
        answers.extend(client.join().ok().context("a client panicked")??);
    }
    let rate = answers.len() as f64 / started.elapsed().as_secs_f64();
    answers.sort_unstable();
    let p99 = answers[answers.len() * 99 / 100].0.as_secs_f64() * 1e3;
    let kilobytes = answers.iter().map(|(_, bytes)| bytes).sum::<usize>() / answers.len() / 1_000;
    Ok(format!("{rate:.0} a second, p99 {p99:.1} ms ({kilobytes} KB a page)"))
}

/// Opens a stream. The function returns when it ends, as it does once rebuilt tables are served.
pub(crate) fn watch(address: SocketAddr) -> Result<impl FnOnce() -> io::Result<u64>> {
    let mut connection = TcpStream::connect(address)?;
    connection.set_read_timeout(Some(Duration::from_secs(20)))?;
    let head = "GET /v1/orderbook/stream HTTP/1.1\r\nhost: 127.0.0.1\r\nconnection: close\r\n\r\n";
    connection.write_all(head.as_bytes())?;
    let mut status = [0; 12];
    connection.read_exact(&mut status)?;
    ensure!(&status == b"HTTP/1.1 200", "the stream was refused");
    Ok(move || io::copy(&mut connection, &mut io::sink()))
}

fn wait_for(address: SocketAddr, block: u32) -> Result<()> {
    let (mut connection, mut body) = (BufReader::new(TcpStream::connect(address)?), Vec::new());
    let started = Instant::now();
    while !String::from_utf8_lossy(&body).contains(&format!(r#""indexed_block":{block},"#)) {
        ensure!(started.elapsed() < Duration::from_mins(1), "the book stalled");
        thread::sleep(Duration::from_millis(20));
        get(&mut connection, "/v1/health", &mut body)?;
    }
    Ok(())
}

/// The time and size of each answer.
fn ask_until(address: SocketAddr, first: usize, end: Instant) -> Result<Vec<(Duration, usize)>> {
    let (mut connection, mut body) = (BufReader::new(TcpStream::connect(address)?), Vec::new());
    let mut answers = Vec::new();
    for turn in (first..).take_while(|_| Instant::now() < end) {
        let query = CHOICES.map(|choices| choices[turn % choices.len()]).join("&");
        let asked = Instant::now();
        get(&mut connection, &format!("/v1/orderbook?{query}"), &mut body)?;
        answers.push((asked.elapsed(), body.len()));
    }
    Ok(answers)
}

fn get(connection: &mut BufReader<TcpStream>, path: &str, body: &mut Vec<u8>) -> Result<()> {
    let request = format!("GET {path} HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n");
    connection.get_mut().write_all(request.as_bytes())?;
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        ensure!(connection.read_line(&mut head)? > 0, "the connection was closed");
    }
    ensure!(head.starts_with("HTTP/1.1 200"), "{path} gave {head}");
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    body.resize(length.context("no length")?.parse()?, 0);
    Ok(connection.read_exact(body)?)
}
