template: order_blank.jpg
fields:
  member: {box: [88, 97, 268, 116], type: integer}
  group: {box: [60, 115, 268, 131], type: integer}
  name: {box: [50, 131, 268, 148]}
  street: {box: [85, 148, 268, 165]}
  street2: {box: [85, 165, 268, 182]}
  city: {box: [73, 198, 268, 217]}
  notices: {box: [294, 97, 308, 112], type: tick}
  new_address: {box: [294, 139, 308, 154], type: tick}
  day_phone: {box: [107, 239, 272, 261], type: integer}
  evening_phone: {box: [383, 239, 548, 261], type: integer}
  first1: {box: [13, 350, 234, 372]}
  last1: {box: [248, 350, 562, 372]}
  birth1: {box: [13, 394, 147, 416], type: integer}
  male1: {box: [167, 400, 181, 414], type: tick}
  doctor1: {box: [13, 436, 328, 457]}
  initial1: {box: [341, 436, 360, 457], type: capitals}
  phone1: {box: [397, 436, 562, 457], type: integer}
  first2: {box: [13, 481, 234, 503]}
  last2: {box: [248, 481, 562, 503]}
  birth2: {box: [13, 525, 147, 547], type: integer}
  male2: {box: [167, 531, 181, 545], type: tick}
  doctor2: {box: [13, 567, 328, 588]}
  initial2: {box: [341, 567, 360, 588], type: capitals}
  phone2: {box: [397, 567, 562, 588], type: integer}
