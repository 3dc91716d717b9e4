template: bank_comb.png
fields:
  name: {box: [258, 358, 1464, 402], type: capitals}
  address1: {box: [258, 424, 1464, 467]}
  address2: {box: [258, 483, 1464, 527]}
  customer_id: {box: [306, 545, 736, 588], pattern: '[A-Z]{2}[0-9]{8}'}
  account: {box: [358, 624, 1043, 665], type: integer, length: 16}
  no_change: {box: [131, 689, 181, 731], type: tick}
  change: {box: [131, 753, 179, 796], type: tick}
  flat: {box: [364, 817, 1471, 859]}
  road: {box: [364, 857, 1471, 898], type: capitals}
  landmark: {box: [364, 897, 805, 938]}
  city: {box: [364, 955, 805, 997], type: capitals}
  pin: {box: [952, 953, 1359, 996], type: integer}
  state: {box: [364, 1019, 805, 1062], type: capitals}
  country: {box: [952, 1019, 1362, 1062], type: capitals}
  tel: {box: [238, 1119, 635, 1161], type: integer}
  ext: {box: [748, 1118, 912, 1159], type: integer}
  home_tel: {box: [1018, 1117, 1428, 1158], type: integer}
  fax: {box: [237, 1184, 590, 1227], type: integer}
  mobile: {box: [857, 1182, 1288, 1224], type: integer}
  email: {box: [237, 1252, 1437, 1295]}
  pan: {box: [235, 1318, 679, 1361]}
