//! The contract of the `.proto` files: what is on the wire and on disk. Messages and fields may be
//! renamed, so fields are found by their numbers, starting from each RPC.

use std::path::Path;

use protox::prost_reflect::{DescriptorPool, Kind, MessageDescriptor};

use super::contract::Contract;

pub fn compile(folder: &Path) -> DescriptorPool {
    let mut compiler = protox::Compiler::new([folder]).unwrap();
    compiler
        .open_files(["supervisor.proto", "worker.proto"])
        .unwrap();
    compiler.descriptor_pool()
}

pub fn breaking_changes(released: &DescriptorPool, today: &DescriptorPool) -> Vec<String> {
    let mut changes = rpc_contract(today).breaking_changes_since(&rpc_contract(released));
    // The supervisor's socket and journal have no RPCs. Each of their outermost messages is
    // compared with the one of today's that is most like it.
    for root in supervisor_roots(released) {
        let released_contract = message_contract(root.name(), &root);
        let comparisons = supervisor_roots(today).into_iter().map(|candidate| {
            message_contract(root.name(), &candidate).breaking_changes_since(&released_contract)
        });
        changes.extend(
            comparisons
                .min_by_key(Vec::len)
                .expect("the supervisor has messages"),
        );
    }
    changes
}

fn rpc_contract(pool: &DescriptorPool) -> Contract {
    let mut contract = Contract::default();
    for service in pool.services() {
        for method in service.methods() {
            let rpc = format!("{}/{}", service.full_name(), method.name());
            contract.guarantee(
                &rpc,
                format!("has client streaming: {}", method.is_client_streaming()),
            );
            contract.guarantee(
                &rpc,
                format!("has server streaming: {}", method.is_server_streaming()),
            );
            read_message(
                &mut contract,
                &format!("{rpc} request"),
                &method.input(),
                &[],
            );
            read_message(
                &mut contract,
                &format!("{rpc} reply"),
                &method.output(),
                &[],
            );
        }
    }
    contract
}

fn message_contract(subject: &str, message: &MessageDescriptor) -> Contract {
    let mut contract = Contract::default();
    read_message(&mut contract, subject, message, &[]);
    contract
}

/// The supervisor's messages that are not part of another message.
fn supervisor_roots(pool: &DescriptorPool) -> Vec<MessageDescriptor> {
    let mut roots: Vec<_> = pool
        .get_file_by_name("supervisor.proto")
        .unwrap()
        .messages()
        .collect();
    for message in pool.all_messages() {
        for field in message.fields() {
            roots.retain(|root| field.kind().as_message() != Some(root));
        }
    }
    roots
}

fn read_message(
    contract: &mut Contract,
    path: &str,
    message: &MessageDescriptor,
    parents: &[MessageDescriptor],
) {
    if parents.contains(message) {
        return;
    }
    let parents = [parents, std::slice::from_ref(message)].concat();
    for field in message.fields() {
        let subject = format!("{path}.{}", field.number());
        let shape = if field.is_list() || field.is_map() {
            "is repeated"
        } else if field.supports_presence() {
            "is optional"
        } else {
            "is singular"
        };
        contract.guarantee(&subject, shape);
        match field.kind() {
            Kind::Message(inner) => {
                contract.guarantee(&subject, "is a message");
                read_message(contract, &subject, &inner, &parents);
            }
            Kind::Enum(values) => {
                for value in values.values() {
                    contract.guarantee(&subject, format!("has the enum value {}", value.number()));
                }
            }
            // Types with one wire type can still differ in meaning, as int64 and sint64 do.
            scalar => contract.guarantee(&subject, format!("is {scalar:?}")),
        }
    }
}
