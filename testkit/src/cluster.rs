use crate::{Client, Port, Server, wait_until};

const SLOTS: usize = 16_384;

/// A Redis Cluster. The primaries come first in `nodes`, then their replicas in the same order.
pub struct Cluster {
    pub nodes: Vec<Server>,
    _bus_ports: Vec<Port>,
}

impl Cluster {
    pub fn start(primaries: usize, replicas_each: usize, settings: &[&str]) -> Self {
        let size = primaries * (1 + replicas_each);
        let bus_ports: Vec<_> = (0..size).map(|_| Port::reserve()).collect();
        let start_node = |bus: &Port| {
            let bus = format!("cluster-port {}", bus.number());
            Server::with(
                &[
                    &["cluster-enabled yes", "cluster-node-timeout 3000", &bus],
                    settings,
                ]
                .concat(),
            )
        };
        let nodes: Vec<_> = bus_ports.iter().map(start_node).collect();

        for (index, node) in nodes.iter().enumerate() {
            let mut client = node.client();
            client.ok(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
            if index < primaries {
                let (first, end) = (index * SLOTS / primaries, (index + 1) * SLOTS / primaries);
                client.ok(&format!("CLUSTER ADDSLOTSRANGE {first} {}", end - 1));
            }
            for (other, bus) in nodes.iter().zip(&bus_ports).take(index) {
                client.ok(&format!(
                    "CLUSTER MEET 127.0.0.1 {} {}",
                    other.port(),
                    bus.number()
                ));
            }
        }
        for (index, replica) in nodes.iter().enumerate().skip(primaries) {
            let primary = nodes[index % primaries].client().text("CLUSTER MYID");
            wait_until("the replica knows its primary", || {
                replica
                    .client()
                    .call(&format!("CLUSTER REPLICATE {primary}"))
                    .is_ok()
            });
        }
        for (index, node) in nodes.iter().enumerate() {
            if index >= primaries {
                node.catch_up_with(&nodes[index % primaries]);
                nodes[index % primaries].await_replicas();
            }
            let mut client = node.client();
            wait_until("the node sees the whole cluster", || {
                client.text("CLUSTER INFO").contains("cluster_state:ok")
                    && client.text("CLUSTER NODES").matches("slave").count() == size - primaries
            });
        }
        Self {
            nodes,
            _bus_ports: bus_ports,
        }
    }

    /// Each node's address, primary and slots as `node` sees them, unless it sees something amiss.
    /// The cluster has settled when all nodes give the same.
    pub fn healthy_view(node: &Server) -> Option<Vec<String>> {
        let mut client = Client::connect(node.port()).ok()?;
        let mut ask = |command| Some(client.call(command).ok()?.as_str()?.to_owned());
        let (info, nodes) = (ask("CLUSTER INFO")?, ask("CLUSTER NODES")?);
        let describe = |line: &str| {
            let fields: Vec<_> = line.split(' ').collect();
            format!("{} {} {}", fields[1], fields[3], fields[8..].join(" "))
        };
        let mut view: Vec<_> = nodes.lines().map(describe).collect();
        view.sort();
        let is_amiss = ["fail", "handshake"]
            .iter()
            .any(|flag| nodes.contains(flag));
        (info.contains("cluster_state:ok") && !is_amiss).then_some(view)
    }
}
