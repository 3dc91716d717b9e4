template: exam_blank_master.pdf
fields:
  name: {box: [228, 830, 1660, 915], type: capitals}
  student_number: {box: [492, 931, 1132, 1015], type: integer, length: 10}
