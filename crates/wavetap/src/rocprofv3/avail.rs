//! `wavetap rocprofv3-avail`.

use std::io::{self, Write};

use anyhow::Result;
use wavetap_amd::Gpu;
use wavetap_counters::{Catalogue, Counter, Definition, amd};

use super::flags::{PC_SAMPLING, SPM};
use super::options::words;
use super::plan::qualified;
use crate::catalogues::Sources;
use crate::exit::{Failure, Status};
use crate::output::escape;

/// What `list --agent` prints of a GPU's properties.
const PROPERTIES: &str = "cpu_cores_count simd_count max_waves_per_simd wave_front_size num_xcc \
    cu_count array_count num_shader_banks simd_arrays_per_engine cu_per_simd_array simd_per_cu \
    gfx_target_version max_waves_per_cu gpu_id node_id logical_node_id logical_node_type_id";

const LIST_WIDTH: usize = 120;

/// List AMD GPUs and their counters, as ROCm's rocprofv3-avail does
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this GPU, counted from 0
    #[arg(short, long, value_name = "N")]
    device: Option<usize>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the names of the counters, or the GPUs
    List {
        /// The properties of each GPU
        #[arg(long)]
        agent: bool,
        /// The names of its counters [default]
        #[arg(long)]
        pmc: bool,
        #[command(flatten)]
        lacking: Lacking,
    },
    /// Describe the GPUs, or counters
    Info {
        /// These counters, or all
        #[arg(long, value_name = "NAME", num_args = 0..)]
        pmc: Option<Vec<String>>,
        #[command(flatten)]
        lacking: Lacking,
    },
    /// Say whether counters fit in one pass
    PmcCheck {
        /// NAME, or NAME:device=N
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
    },
}

#[derive(clap::Args)]
struct Lacking {
    #[arg(long, hide = true)]
    pc_sampling: bool,
    #[arg(long, hide = true)]
    spm: bool,
    #[arg(long, hide = true)]
    spm_config: bool,
}

/// A GPU with its number.
struct Agent(usize, Gpu);

pub(crate) fn run(args: Args) -> Result<Status> {
    if let Command::List { lacking, .. } | Command::Info { lacking, .. } = &args.command {
        match lacking {
            Lacking { pc_sampling: true, .. } => Err(PC_SAMPLING.refuse("--pc-sampling"))?,
            Lacking { spm: true, .. } => Err(SPM.refuse("--spm"))?,
            Lacking { spm_config: true, .. } => Err(SPM.refuse("--spm-config"))?,
            _ => {}
        }
    }
    let (sources, mut text) = (Sources::default(), String::new());
    for agent in agents(args.device)? {
        let catalogue = || sources.of_amd(&agent.1);
        match &args.command {
            Command::List { agent: true, pmc: false, .. } => text += &agent.properties(),
            Command::List { agent: true, .. } | Command::Info { pmc: None, .. } => {
                text += &(agent.properties() + &names(&catalogue()?));
            }
            Command::List { .. } => {
                text += &format!("{:30}:\t{}\n{:30}:\t{}\n", "GPU", agent.0, "Name", agent.name());
                text += &names(&catalogue()?);
            }
            Command::Info { pmc: Some(names), .. } => {
                text += &agent.counters(&catalogue()?, names)?
            }
            Command::PmcCheck { names } => text += &agent.check(&catalogue()?, names)?,
        }
    }
    io::stdout().write_all(text.as_bytes())?;
    Ok(Status::FINE)
}

/// What `rocprofv3 --list-avail` prints.
pub(super) fn all_counters(sources: &Sources) -> Result<String> {
    agents(None)?.iter().map(|agent| agent.counters(&sources.of_amd(&agent.1)?, &[])).collect()
}

fn agents(only: Option<usize>) -> Result<Vec<Agent>, Failure> {
    let gpus = wavetap_amd::devices();
    if gpus.is_empty() {
        let next_step = "`wavetap counters list` has other devices, and takes --arch gfx942.";
        return Err(Failure::new("there is no AMD GPU here", next_step));
    }
    only.into_iter().try_for_each(|number| require_gpu(number, gpus.len()))?;
    let all = gpus.into_iter().enumerate().map(|(number, gpu)| Agent(number, gpu));
    Ok(all.filter(|agent| only.is_none_or(|number| number == agent.0)).collect())
}

fn require_gpu(number: usize, count: usize) -> Result<(), Failure> {
    let next_step = format!("The highest number is {}.", count.saturating_sub(1));
    if number < count {
        Ok(())
    } else {
        Err(Failure::usage(format!("there is no GPU {number}"), next_step))
    }
}

impl Agent {
    fn name(&self) -> String {
        self.1.architecture().unwrap_or_default()
    }

    fn properties(&self) -> String {
        let (properties, mut text) =
            (self.1.agent_properties(self.0), format!("GPU:{}\n\n", self.0));
        let numbers =
            words(PROPERTIES).filter_map(|key| Some((key, properties.get(key)?.to_string())));
        let product = escape(&self.1.description().name).into_owned();
        let texts =
            [("name", self.name()), ("vendor_name", "AMD".into()), ("product_name", product)];
        text.extend(numbers.chain(texts).map(|(key, value)| format!("{key:30}:\t{value}\n")));
        text + "\n"
    }

    /// Describes those of `names`, or all.
    fn counters(&self, catalogue: &Catalogue, names: &[String]) -> Result<String> {
        let mut counters: Vec<_> =
            names.iter().map(|it| catalogue.get(it)).collect::<Result<_, _>>()?;
        if names.is_empty() {
            counters = usable(catalogue);
        }
        let mut text = format!("GPU:{}\nName:{}\n", self.0, self.name());
        for counter in counters {
            let mut field = |label: &str, value: &str| {
                let value = value.split_whitespace().collect::<Vec<_>>().join(" ");
                text += &format!("{label:20}:\t{}\n", escape(&value));
            };
            field("Counter_Name", &counter.name);
            field("Description", &counter.description);
            match &counter.definition {
                Definition::Hardware(hardware) => field("Block", &hardware.block),
                Definition::Expression(expression) => field("Expression", expression),
                Definition::Constant(_) => {}
            }
            if !matches!(counter.definition, Definition::Constant(_)) {
                field("Dimensions", &dimensions(catalogue, counter)?);
            }
            text += "\n";
        }
        Ok(text)
    }

    fn check(&self, catalogue: &Catalogue, request: &[String]) -> Result<String> {
        let (mut names, mut inputs) = (Vec::new(), Vec::new());
        for word in request.iter().flat_map(|list| words(list)) {
            let wrong =
                || Failure::usage(format!("cannot read `{word}`"), "Write NAME or NAME:device=N.");
            let (name, only) = qualified(word).ok_or_else(wrong)?;
            only.into_iter()
                .try_for_each(|it| require_gpu(it as usize, wavetap_amd::devices().len()))?;
            if only.is_none_or(|number| number as usize == self.0) {
                inputs.push(catalogue.formula(&name)?.inputs().to_vec());
                names.push(name);
            }
        }
        match amd::plan(&inputs)?.passes.len() {
            _ if names.is_empty() => Ok(String::new()),
            0 | 1 => Ok(format!(
                "Following input counters can be collected together on GPU:{}\t{}\n",
                self.0,
                names.join("\t")
            )),
            passes => Err(Failure::new(
                format!(
                    "the counters cannot be collected together on GPU:{}: they need {passes} passes",
                    self.0
                ),
                "Divide them among several --pmc.",
            ))?,
        }
    }
}

/// ROCm's files define some counters by others that an architecture lacks.
fn usable(catalogue: &Catalogue) -> Vec<&Counter> {
    catalogue.counters().iter().filter(|it| catalogue.shape(&it.name).is_ok()).collect()
}

fn names(catalogue: &Catalogue) -> String {
    let counters = usable(catalogue);
    let width = counters.iter().map(|it| it.name.len()).max().unwrap_or(0);
    let mut text = format!("{:30}:\n\n", "PMC");
    for row in counters.chunks((LIST_WIDTH / (width + 1)).max(1)) {
        let row: String = row.iter().map(|it| format!("{:width$} ", escape(&it.name))).collect();
        text += &format!("{}\n", row.trim_end());
    }
    text + "\n"
}

/// As in `DIMENSION_XCC[0:7]`. rocprofv3 gives every counter an instance.
fn dimensions(catalogue: &Catalogue, counter: &Counter) -> Result<String> {
    let shape = catalogue.shape(&counter.name)?;
    let mut sizes: Vec<_> = shape
        .dimensions()
        .filter(|_| !shape.is_scalar())
        .map(|(it, size)| (it.name(), size))
        .collect();
    if !sizes.iter().any(|&(name, _)| name == "INSTANCE") {
        sizes.push(("INSTANCE", 1));
    }
    let spelled =
        sizes.iter().rev().map(|(name, size)| format!("DIMENSION_{name}[0:{}]", size - 1));
    Ok(spelled.collect::<Vec<_>>().join(" "))
}
