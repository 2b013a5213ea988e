dataset_name: shop
node_data:
- {file_name: users.csv, ntype: user}
- {file_name: items.csv, ntype: item, node_id_field: sku}
edge_data:
- {file_name: buys.csv, etype: [user, buys, item]}
- {file_name: buys.csv, etype: [item, sold_to, user], src_id_field: dst_id, dst_id_field: src_id}
graph_data: {file_name: graphs.csv}
