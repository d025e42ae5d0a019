//! Carrying out effects, always off the thread that draws.

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::entry::Shown;
use super::keymap::Action;
use super::state::{Effect, Event};
use super::{panes::grid, server, story, watch};
use crate::boundary::Read;
use crate::config::{Server, Settings};
use crate::journal::{Agent, Journal, now};
use crate::request::Call;
use crate::session::{Client, Context, Presence, Session, Submitted};
use crate::{export, files, gate, mcp, scenario};

/// What every task needs.
#[derive(Clone)]
struct Shared {
    settings: Arc<Settings>,
    journal: Arc<Journal>,
    events: UnboundedSender<Event>,
    you: Agent,
    /// The writes of this UI and of its story, which are withdrawn when it ends.
    held: Arc<Mutex<Vec<i64>>>,
    story_session: Arc<Mutex<Option<Arc<Session>>>>,
}

pub struct Runner {
    shared: Shared,
    tasks: JoinSet<()>,
    watched: std::sync::mpsc::Sender<Vec<i64>>,
    story: Option<(AbortOnDropHandle<()>, UnboundedSender<Action>)>,
    /// The tasks that take reviewers' jobs, one a session.
    jobs: Arc<Mutex<Vec<AbortOnDropHandle<()>>>>,
}

fn lock<T>(shared: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    shared.lock().expect("no panic holds the lock")
}

fn reviewer() -> String {
    whoami::username().unwrap_or("a reviewer".into())
}

impl Runner {
    pub fn new(settings: &Arc<Settings>, journal: Arc<Journal>, events: UnboundedSender<Event>) -> Runner {
        let shared = Shared {
            settings: Arc::clone(settings),
            journal,
            events,
            you: Agent::alone(gate::YOU),
            held: Arc::default(),
            story_session: Arc::default(),
        };
        let ((watched, wanted), own) = (std::sync::mpsc::channel(), shared.clone());
        std::thread::spawn(move || watch::watch(&own.journal, &wanted, &own.events));
        Runner { shared, tasks: JoinSet::new(), watched, story: None, jobs: Arc::default() }
    }

    pub fn forward(&mut self, mut asked: UnboundedReceiver<mcp::Event>) {
        let shared = self.shared.clone();
        self.tasks.spawn(async move {
            while let Some(event) = asked.recv().await {
                shared.send(Event::Server(0, event));
            }
        });
    }

    /// Runs blocking work, and shows what it has to say or why it failed.
    fn aside(&mut self, work: impl FnOnce(&Shared) -> Result<Option<Event>> + Send + 'static) {
        let shared = self.shared.clone();
        self.tasks.spawn_blocking(move || {
            work(&shared)
                .unwrap_or_else(|error| Some(Event::Notice(format!("{error:#}"))))
                .into_iter()
                .for_each(|event| shared.send(event))
        });
    }

    pub fn start(&mut self, effect: Effect) {
        while self.tasks.try_join_next().is_some() {}
        let (shared, jobs) = (self.shared.clone(), Arc::clone(&self.jobs));
        let saved = |path: &std::path::Path| Ok(Some(Event::Notice(format!("Saved {}.", path.display()))));
        let is_new = |path: &std::path::Path| -> Result<()> {
            ensure!(!path.exists(), "{} exists already. Nothing was written; choose another name.", path.display());
            Ok(())
        };
        match effect {
            Effect::Connect(at, server, known) => drop(self.tasks.spawn(async move {
                let connected = async {
                    let session = match known {
                        Some(session) => session,
                        None => shared
                            .open(at, server, &shared.you)
                            .await
                            .inspect(|session| lock(&jobs).push(serve_jobs(session)))?,
                    };
                    server::offers(at, &session).await.map(|offers| (session, offers))
                };
                shared.send(Event::Connected(at, connected.await.map_err(|error| format!("{error:#}"))));
            })),
            Effect::Submit(at, session, method, call, cancel) => drop(self.tasks.spawn(async move {
                let answered = shared.submit(at, &session, method, call.clone(), &cancel).await;
                shared.answer(at, call, answered);
            })),
            Effect::Await(at, session, ticket, call) => drop(self.tasks.spawn(async move {
                let _jobs = serve_jobs(&session);
                shared.answer(
                    at,
                    call.clone(),
                    server::outcome(&session, ticket, call, &Context::default(), &CancellationToken::new()).await,
                );
            })),
            Effect::Complete(at, session, mut plan, began, cancel) => drop(self.tasks.spawn(async move {
                session
                    .complete(&mut plan, &Context::default(), &cancel, &mut |progress, rows| {
                        shared.send(Event::Arrived(at, progress, rows))
                    })
                    .await;
                let result = plan.completion(now() - began);
                shared.send(Event::Answered(
                    at,
                    None,
                    Shown::new(
                        result,
                        if plan.can_resume() { Ok(*plan) } else { Err("its plan has run to the end".into()) },
                    ),
                ));
            })),
            Effect::Sort(at, pane, table, column, descending) => self.aside(move |_| {
                Ok(Some(Event::Sorted(at, pane, (column, descending, grid::order(&table, column, descending)))))
            }),
            Effect::Watch(ids) => drop(self.watched.send(ids)),
            Effect::Decide(decisions) => self.aside(|shared| {
                let (reviews, decisions): (Vec<_>, Vec<_>) = decisions.into_iter().unzip();
                let decided =
                    shared.journal.decide(&reviews.iter().zip(decisions).collect::<Vec<_>>(), &reviewer(), now());
                Ok(decided.err().map(|error| Event::Undecided(format!("{error:#}"))))
            }),
            Effect::Dismiss(review) => {
                self.aside(move |shared| shared.journal.dismiss(&review, &reviewer()).map(|()| None))
            }
            Effect::Job(ticket, read) => {
                self.aside(move |shared| shared.journal.request_job(&ticket, read.as_ref()).map(|()| None))
            }
            Effect::CancelJobs(ticket) => self.aside(move |shared| shared.journal.cancel_jobs(ticket).map(|()| None)),
            Effect::Pin(session, offer, effect) => self.aside(move |shared| {
                session.set_policy(shared.settings.pin(&session.client.server, &offer.tool, effect)?);
                Ok(Some(Event::Server(
                    offer.server,
                    mcp::Event::Notification { method: "notifications/tools/list_changed".into(), params: Value::Null },
                )))
            }),
            Effect::Export(path, result) => self
                .aside(move |_| is_new(&path).and_then(|()| export::save(&path, &result)).and_then(|()| saved(&path))),
            Effect::Save(path, text) => self.aside(move |_| {
                is_new(&path)
                    .and_then(|()| files::replace(&path, |file| file.write_all(text.as_bytes())))
                    .and_then(|()| saved(&path))
            }),
            Effect::Play(scenario, server) => {
                let (director, directions) = mpsc::unbounded_channel();
                let (mut viewer, earlier) =
                    (story::Viewer { events: shared.events.clone(), directions, playing: true }, self.story.take());
                let task = tokio::spawn(async move {
                    end(earlier).await;
                    shared.end_story().await;
                    let played = async {
                        let session = Session::new(
                            Client::open(server, &shared.settings, Presence::new(|_| {})).await?,
                            Arc::clone(&shared.journal),
                            &Agent::alone(scenario::AGENT),
                        )?;
                        let _jobs = serve_jobs(&session);
                        *lock(&shared.story_session) = Some(Arc::clone(&session));
                        scenario::play(&scenario, &session, &mut viewer).await
                    };
                    shared.send(Event::StoryEnded(played.await.map_err(|error| format!("{error:#}"))));
                });
                self.story = Some((AbortOnDropHandle::new(task), director));
            }
            Effect::Direct(action) => drop(self.story.as_ref().map(|(_, director)| director.send(action))),
            Effect::Copy(_) | Effect::Ring(_) | Effect::Editor(_) | Effect::Suspend | Effect::Quit => {
                unreachable!("the loop that holds the terminal does these")
            }
        }
    }

    /// Stops all waiting, withdraws what nobody can wait for any more, and ends the servers.
    pub async fn close(mut self, sessions: Vec<Arc<Session>>) {
        self.tasks.shutdown().await;
        end(self.story.take()).await;
        self.shared.end_story().await;
        lock(&self.shared.held)
            .iter()
            .for_each(|ticket| drop(self.shared.journal.withdraw(*ticket, "the UI that made it was closed")));
        futures::future::join_all(sessions.iter().map(|session| session.close())).await;
    }
}

async fn end(story: Option<(AbortOnDropHandle<()>, UnboundedSender<Action>)>) {
    if let Some((task, _)) = story {
        task.abort();
        let _ = task.await;
    }
}

fn serve_jobs(session: &Arc<Session>) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(Arc::clone(session).serve_jobs()))
}

impl Shared {
    fn send(&self, event: Event) {
        let _ = self.events.send(event);
    }

    async fn open(&self, at: usize, server: Server, agent: &Agent) -> Result<Arc<Session>> {
        let events = self.events.clone();
        let presence = Presence {
            may_log_in: true,
            listens: true,
            trace: true,
            ..Presence::new(move |event| drop(events.send(Event::Server(at, event))))
        };
        Session::new(Client::open(server, &self.settings, presence).await?, Arc::clone(&self.journal), agent)
    }

    async fn end_story(&self) {
        let Some(session) = lock(&self.story_session).take() else { return };
        let own =
            self.journal.queue().unwrap_or_default().into_iter().filter(|ticket| ticket.agent == session.link.agent);
        own.for_each(|ticket| drop(self.journal.withdraw(ticket.id, "its story was left")));
        session.close().await;
    }

    async fn submit(
        &self,
        at: usize,
        session: &Arc<Session>,
        method: &str,
        call: Call,
        cancel: &CancellationToken,
    ) -> Result<(Option<crate::session::Outcome>, Box<Shown>)> {
        let events = self.events.clone();
        let context = Context::new(
            Value::Null,
            Some(Arc::new(move |params| drop(events.send(Event::Reported(at, params))))),
            false,
        );
        let cancelled = || anyhow::anyhow!("You cancelled the call.");
        if method != "tools/call" {
            let read = cancel
                .run_until_cancelled(server::fetch(session, method, call, &context))
                .await
                .ok_or_else(cancelled)??;
            return Ok((None, Shown::of_read(&read)));
        }
        // The form may have been open since before the tool changed, so the present definition is the one classified.
        let call = Call::new(
            &cancel.run_until_cancelled(session.client.tool(&call.tool.name, false)).await.ok_or_else(cancelled)??,
            call.arguments,
        );
        match cancel.run_until_cancelled(session.submit(call.clone(), &context)).await.ok_or_else(cancelled)?? {
            Submitted::Read(answer) => Ok((None, Shown::of_read(&answer.read))),
            Submitted::Held(ticket) => {
                lock(&self.held).push(ticket);
                self.send(Event::Held(at, ticket));
                server::outcome(session, ticket, call, &context, cancel).await
            }
        }
    }

    fn answer(&self, at: usize, call: Call, answered: Result<(Option<crate::session::Outcome>, Box<Shown>)>) {
        let (outcome, shown) =
            answered.unwrap_or_else(|error| (None, Shown::of_read(&Read::failed(call, &format!("{error:#}")))));
        self.send(Event::Answered(at, outcome, shown));
    }
}
