use crate::{Server, wait_until};

/// By default sentinels take ten seconds to notice a replica and eight to demote an old primary,
/// and stand still for thirty after a busy machine has stalled them for two.
const HURRY: &str = "SENTINEL DEBUG INFO-PERIOD 300 PING-PERIOD 200 ASK-PERIOD 200 \
                     PUBLISH-PERIOD 200 TILT-TRIGGER 60000";

/// Sentinels that watch one primary under the name [`Sentinels::SERVICE`].
pub struct Sentinels {
    pub nodes: Vec<Server>,
}

/// That of a proxy, if the server has been told to give one out as its own.
fn announced_port(server: &Server) -> String {
    let setting = server.client().ok("CONFIG GET replica-announce-port");
    let port = setting["replica-announce-port"].as_str();
    (port.filter(|port| *port != "0")).map_or_else(|| server.port().to_string(), str::to_owned)
}

impl Sentinels {
    pub const SERVICE: &str = "sales";

    /// Returns once each sentinel knows the others and the replicas that are attached now.
    pub fn watch(primary: &Server, count: usize) -> Self {
        let name = Self::SERVICE;
        let settings = format!(
            "sentinel monitor {name} 127.0.0.1 {} {}\n\
             sentinel down-after-milliseconds {name} 1000\n\
             sentinel failover-timeout {name} 3000",
            announced_port(primary),
            count / 2 + 1,
        );
        let nodes: Vec<_> = (0..count).map(|_| Server::sentinel(&settings)).collect();
        for node in &nodes {
            node.client().ok(HURRY);
        }
        let others = (count - 1).to_string();
        let replicas = primary.client().info("replication", "connected_slaves");
        for node in &nodes {
            let mut client = node.client();
            wait_until("the sentinel knows the group", || {
                let view = client.ok(&format!("SENTINEL MASTER {name}"));
                view["num-slaves"] == replicas && view["num-other-sentinels"] == others
            });
        }
        Self { nodes }
    }

    /// Whether all of them see `primary` in charge and its replicas fit to take over.
    pub fn agree_on(&self, primary: &Server) -> bool {
        let port = announced_port(primary);
        self.nodes.iter().all(|node| {
            let mut client = node.client();
            let view = client.ok(&format!("SENTINEL MASTER {}", Self::SERVICE));
            let replicas = client.ok(&format!("SENTINEL REPLICAS {}", Self::SERVICE));
            let mut replicas = replicas.as_array().into_iter().flatten();
            view["port"] == port
                && view["flags"] == "master"
                && replicas.all(|it| it["flags"] == "slave" && it["master-link-status"] == "ok")
        })
    }

    /// The port of the primary, as the first sentinel sees it.
    pub fn primary_port(&self) -> u16 {
        let query = format!("SENTINEL GET-MASTER-ADDR-BY-NAME {}", Self::SERVICE);
        let address = self.nodes[0].client().ok(&query);
        address[1]
            .as_str()
            .and_then(|port| port.parse().ok())
            .expect("a port")
    }
}
