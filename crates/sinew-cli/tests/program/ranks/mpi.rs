//! Jobs under Open MPI's `mpirun`, on this machine.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use super::*;

const SHARED_MEMORY: &str = "--mca btl self,vader";
const TCP: &str = "--mca btl self,tcp --mca btl_tcp_if_include lo";

fn mpirun(sandbox: &Sandbox, ranks: usize, transport: &str, line: &str) -> Command {
    let launcher = format!(
        "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca oob_tcp_if_include lo {transport} -n {ranks}"
    );
    let mut command = Command::new("mpirun");
    command
        .args(launcher.split(' '))
        .arg(env!("CARGO_BIN_EXE_sinew"))
        .args(line.split(' '));
    command
        .current_dir(sandbox.path(""))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn run(sandbox: &Sandbox, ranks: usize, transport: &str, line: &str) -> Ran {
    mpirun(sandbox, ranks, transport, line)
        .output()
        .unwrap()
        .into()
}

#[track_caller]
fn ok(sandbox: &Sandbox, ranks: usize, transport: &str, line: &str) -> Ran {
    let ran = run(sandbox, ranks, transport, line);
    assert_eq!(ran.status, Some(0), "{line}: {}", ran.stderr);
    ran
}

#[test]
fn nodes_links_and_a_database_give_the_same_model_and_output_on_any_number_of_ranks() {
    let sandbox = sandbox();
    sandbox.ok(PARTITION);
    sandbox.ok("partition shop -o shop.shares");
    let question = "--entity customers --predict count(orders)=0 --within 30d --batch-size 512";
    let jobs = [
        ("shares", format!("--label y {QUICK}"), ""),
        ("shares", format!("--task link {QUICK}"), " --top 2"),
        (
            "shop.shares",
            format!("{question} --effort quick --hidden 8 --epochs 1 --no-baselines"),
            "",
        ),
    ];
    for (data, flags, wanted) in jobs {
        let train = format!("train {data} {flags} --accumulate 4 --json -o");
        let predict = format!("predict alone.sinew {data}{wanted}");
        sandbox.ok(&format!("{train} alone.sinew"));
        for (ranks, transport) in [(1, SHARED_MEMORY), (2, TCP), (3, SHARED_MEMORY), (4, TCP)] {
            // Anything but one object on standard output would not parse.
            ok(&sandbox, ranks, transport, &format!("{train} job.sinew")).json();
            assert!(
                sandbox.bytes("job.sinew") == sandbox.bytes("alone.sinew"),
                "{train} on {ranks}"
            );
        }
        assert_eq!(
            ok(&sandbox, 3, SHARED_MEMORY, &predict).stdout,
            sandbox.ok(&predict).stdout
        );
    }
}

#[test]
fn a_failure_on_one_rank_or_on_all_ends_the_job_with_one_message() {
    let sandbox = sandbox();
    sandbox.ok(PARTITION);
    let fails = |line: &str, cause: &str| {
        let ran = run(&sandbox, 3, SHARED_MEMORY, line);
        assert_ne!(ran.status, Some(0));
        assert_eq!(ran.stderr.matches("error:").count(), 1, "{}", ran.stderr);
        assert_holds(&ran.stderr, &[cause]);
    };
    fails("train shares --label z", "no column \"z\"");
    fails("train shares --lable y", "--lable");
    fails(
        "train shares --label y -o missing/model.sinew",
        "missing/model.sinew",
    );
    fs::remove_file(sandbox.path("shares/nodes-00004.sinew")).unwrap();
    fails("train shares --label y", "rank 1");
}

#[test]
fn after_a_rank_is_killed_the_checkpoint_resumes_on_other_ranks_to_the_same_model() {
    let sandbox = sandbox();
    sandbox.ok(PARTITION);
    let train = "train shares --label y --effort quick --hidden 8 --batch-size 16 --no-baselines --patience 99999 --threads 1";
    let endless = format!("{train} --epochs 99999 --checkpoint state.sinew");
    let mut job = mpirun(&sandbox, 3, SHARED_MEMORY, &endless)
        .spawn()
        .unwrap();
    while !sandbox.path("state.sinew").exists() {
        assert!(job.try_wait().unwrap().is_none(), "the job has ended");
        sleep(Duration::from_millis(10));
    }
    let kill = Command::new("pkill")
        .args(["-KILL", "--newest", "--parent", &job.id().to_string()])
        .status();
    assert!(kill.unwrap().success());
    let ended = Ran::from(job.wait_with_output().unwrap());
    assert_ne!(ended.status, Some(0));
    assert_holds(&ended.stderr, &["signal 9"]);

    // The message says how far the checkpoint is, unless that is the first epoch.
    let resume = format!("{train} --checkpoint state.sinew --resume");
    let refusal = sandbox.run(&format!("{resume} --epochs 1")).stderr;
    let reached = refusal
        .split_once("is at epoch ")
        .and_then(|(_, rest)| rest.split_once(','));
    let epochs = reached.map_or(1, |(epoch, _)| epoch.parse().unwrap()) + 2;
    ok(
        &sandbox,
        2,
        TCP,
        &format!("{resume} --epochs {epochs} -o resumed.sinew"),
    );
    sandbox.ok(&format!(
        "{train} --epochs {epochs} --accumulate 3 -o unbroken.sinew"
    ));
    assert!(sandbox.bytes("resumed.sinew") == sandbox.bytes("unbroken.sinew"));
}
